package inventory

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/profile"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

//go:embed builtin/*.toml
var builtinProfiles embed.FS

func (inv *Inventory) profilePath(name string) string { return inv.Home.Path("profiles", name+".toml") }

// profileNames lists the home's profiles, and then the built-in ones.
func (inv *Inventory) profileNames() ([]string, error) {
	names, err := inv.tomlFilesIn("profiles")
	builtin, _ := fs.Glob(builtinProfiles, "builtin/*.toml")
	for _, path := range builtin {
		names = append(names, strings.TrimSuffix(path, ".toml"))
	}
	return names, err
}

// readProfile returns a profile's contents, and the path to show for it.
func (inv *Inventory) readProfile(name string) (data []byte, path string, err error) {
	bare, isBuiltin := strings.CutPrefix(name, "builtin/")
	if err := targets.CheckName(bare); err != nil {
		return nil, "", err
	}
	if isBuiltin {
		path = name
		data, err = builtinProfiles.ReadFile(name + ".toml")
	} else {
		path = inv.profilePath(name)
		data, err = textfile.Read(path, tomlfile.MaxSize)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", inv.noSuchProfile(name)
	}
	if err != nil {
		return nil, "", textfile.Unreadable(path, err)
	}
	return data, path, nil
}

func (inv *Inventory) noSuchProfile(name string) error {
	names, _ := inv.profileNames()
	meant, likely := nearest.To(name, names)
	if slices.Contains(names, "builtin/"+name) {
		meant, likely = "builtin/"+name, true
	}
	if likely {
		next := fault.Ours("profile list")
		return fault.New(report.ConfigInvalid, next, "there is no profile %s; did you mean %s?", name, meant)
	}
	return fault.New(report.ConfigInvalid, fault.Ours("profile list"),
		"there is no profile %s in %s", name, fault.Tilde(inv.Home.Path("profiles")))
}

func (s *Snapshot) profile(name string) (profile.Profile, error) {
	load, _ := s.profiles.LoadOrStore(name, sync.OnceValues(func() (profile.Profile, error) {
		data, path, err := s.inv.readProfile(name)
		if err != nil {
			return profile.Profile{}, err
		}
		return profile.Parse(name, path, data)
	}))
	return load.(func() (profile.Profile, error))()
}

// WithProfiles returns a target as a doctor examines it.
func (s *Snapshot) WithProfiles(target targets.Target) (targets.Target, error) {
	return profile.Merge(target, s.profile)
}

// A ProfileInfo describes one profile.
type ProfileInfo struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Checks counts those of the profiles that it uses too.
	Checks int `json:"checks"`
	// Problem says why it can't be used, if it can't.
	Problem string `json:"problem,omitempty"`
	Text    string `json:"text,omitempty"` // only from ShowProfile
}

// ListProfiles describes every profile, broken ones too.
func (inv *Inventory) ListProfiles() ([]ProfileInfo, error) {
	s := inv.Snapshot()
	defer s.Close()
	names, err := inv.profileNames()
	var profiles []ProfileInfo
	for _, name := range names {
		profiles = append(profiles, s.describeProfile(name))
	}
	return profiles, err
}

// ShowProfile describes a profile, with its text.
func (inv *Inventory) ShowProfile(name string) (ProfileInfo, error) {
	data, _, err := inv.readProfile(name)
	if err != nil {
		return ProfileInfo{}, err
	}
	s := inv.Snapshot()
	defer s.Close()
	info := s.describeProfile(name)
	text, _ := textfile.Clean(data)
	info.Text = declared.RedactAround(string(text), declared.SecretNames(text))
	return info, nil
}

func (s *Snapshot) describeProfile(name string) ProfileInfo {
	info := ProfileInfo{Name: outcome.CleanLine(name), Path: name}
	if !strings.HasPrefix(name, "builtin/") {
		info.Path = outcome.CleanLine(fault.Tilde(s.inv.profilePath(name)))
	}
	merged, err := s.WithProfiles(targets.Target{Name: name, Backend: targets.SSH, Use: []string{name}})
	if err != nil {
		// A profile of Modal's objects fits no host, and is not broken for that.
		forModal, modalErr := s.WithProfiles(targets.Target{Name: name, Backend: targets.Modal, Use: []string{name}})
		if modalErr == nil {
			merged, err = forModal, nil
		}
	}
	if err != nil {
		info.Problem = outcome.CleanLine(err.Error())
	}
	info.Checks = len(merged.Checks)
	return info
}

// AddProfile writes a new profile, and returns its path. It never replaces one that has other contents.
// The origin is for the audit log.
func (inv *Inventory) AddProfile(name string, text []byte, origin string, dryRun bool) (path string, err error) {
	file := Rewrite{path: inv.profilePath(name), after: text}
	if err := checkUsable(name, text); err != nil {
		return "", fault.New(report.ConfigInvalid, fault.Ours("import --help"),
			"the profile %s could not be used, so it was not written: %v. Import its source in parts", name, err)
	}
	plan := func(*Snapshot) ([]Rewrite, error) {
		existing, err := textfile.Read(file.path, tomlfile.MaxSize)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return []Rewrite{file}, nil
		case bytes.Equal(existing, file.after):
			return nil, nil
		}
		return nil, fault.New(report.Usage, fault.Ours("profile show %s", name),
			"the profile %s exists, and was left as it is; choose another name, or remove its file first", name)
	}
	if dryRun {
		_, err = plan(nil)
		return file.path, err
	}
	return file.path, inv.CheckAndReconfigure("import", origin+" profile="+name, []string{""}, plan)
}

// checkUsable holds a profile to every limit that it would meet when a target uses it.
func checkUsable(name string, text []byte) error {
	if len(text) > tomlfile.MaxSize {
		return fmt.Errorf("it takes %d KiB, and the limit is %d KiB", (len(text)+1023)>>10, tomlfile.MaxSize>>10)
	}
	load := func(string) (profile.Profile, error) { return profile.Parse(name, name, text) }
	_, err := profile.Merge(targets.Target{Name: name, Backend: targets.SSH, Use: []string{name}}, load)
	return err
}
