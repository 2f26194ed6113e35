package modallane

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A profile is one table of ~/.modal.toml. The file is Modal's, so keys that we
// don't know are no error.
type profile struct {
	TokenID     string `toml:"token_id"`
	TokenSecret string `toml:"token_secret"`
	ServerURL   string `toml:"server_url"`
	Environment string `toml:"environment"`
	Builder     string `toml:"image_builder_version"`
	OAuthToken  string `toml:"oauth_refresh_token"`
	Active      bool   `toml:"active"`
}

func (l *modalLane) profilePath() (string, error) {
	return textfile.ExpandHome(cmp.Or(l.variable("MODAL_CONFIG_PATH"), "~/.modal.toml"))
}

// fromFile returns an account without a source if there is no profile, and none
// was asked for.
func (l *modalLane) fromFile(target targets.Target) (account, error) {
	var profiles map[string]profile
	path, err := l.profilePath()
	if err != nil {
		path = "~/.modal.toml" // without a home folder there is no such file
	} else if profiles, err = readProfiles(path); err != nil {
		return account{}, fault.New(report.ConfigInvalid, fault.Edit(path), "%s: %v", fault.Tilde(path), err)
	}
	wanted := cmp.Or(target.Profile, l.variable("MODAL_PROFILE"))
	if len(profiles) == 0 && wanted == "" {
		return account{}, nil
	}
	name, err := chooseProfile(profiles, wanted)
	if err != nil {
		return account{}, fault.New(report.ConfigInvalid, fault.Edit(path), "%s %v", fault.Tilde(path), err)
	}
	chosen := profiles[name]
	found := account{
		id: strings.TrimSpace(chosen.TokenID), secret: strings.TrimSpace(chosen.TokenSecret),
		server:      strings.TrimSuffix(strings.TrimSpace(chosen.ServerURL), "/"),
		environment: strings.TrimSpace(chosen.Environment),
		builder:     strings.TrimSpace(chosen.Builder), usesOAuth: chosen.OAuthToken != "",
		source: "file", place: fmt.Sprintf("profile %q of %s", name, fault.Tilde(path)), repair: fault.Edit(path),
	}
	if info, err := os.Stat(path); err == nil && runtime.GOOS != "windows" && info.Mode()&0o044 != 0 {
		found.warn("token-file", fault.OnClient("chmod 600 %s", fault.Tilde(path)),
			"%s holds a token, and its mode %04o lets others read it", fault.Tilde(path), info.Mode().Perm())
	}
	return found, nil
}

// addProfileSettings follows Modal, which looks up each setting by itself. The profile's
// server is left out, so that a file can't redirect a token that came from elsewhere.
func (l *modalLane) addProfileSettings(found *account, target targets.Target) {
	fromFile, err := l.fromFile(target)
	if err != nil {
		found.warn("profile", fault.From(err).Next, "Modal's profile was passed over: %v", err)
	}
	found.environment, found.builder = fromFile.environment, fromFile.builder
}

func readProfiles(path string) (map[string]profile, error) {
	data, err := textfile.Read(path, tomlfile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if data, err = textfile.Clean(data); err != nil {
		return nil, err
	}
	var profiles map[string]profile
	if err = toml.Unmarshal(data, &profiles); err == nil {
		return profiles, nil
	}
	// The parser's own words may quote the file, and with it the token.
	const expected = `expected a [name] line, then token_id = "…" and token_secret = "…" in straight quotes, each once`
	if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decoding.Position()
		return nil, fmt.Errorf("line %d is not valid; %s", line, expected)
	}
	return nil, errors.New("not valid TOML; " + expected)
}

// chooseProfile refuses to guess, where the SDK picks at random or picks nothing.
func chooseProfile(profiles map[string]profile, wanted string) (string, error) {
	names := slices.Sorted(maps.Keys(profiles))
	active := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !profiles[name].Active })
	const choose = "leave active = true on one, or give the target a profile"
	switch {
	case wanted != "" && slices.Contains(names, wanted):
		return wanted, nil
	case len(names) == 0:
		return "", fmt.Errorf("is missing or empty, so there is no profile %q", wanted)
	case wanted != "":
		return "", fmt.Errorf("has no profile %q; it has %s", wanted, strings.Join(names, ", "))
	case len(active) == 1:
		return active[0], nil
	case len(active) > 1:
		return "", fmt.Errorf("has %d active profiles (%s); %s", len(active), strings.Join(active, ", "), choose)
	case len(names) == 1:
		return names[0], nil
	}
	return "", fmt.Errorf("has %d profiles (%s) and none is active; %s", len(names), strings.Join(names, ", "), choose)
}
