package targets

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/report"
)

const maxProfileDepth = 16

// A Profile is a file of the profiles folder: checks, waivers and expectations that many targets share.
type Profile struct {
	name       string
	use        []string
	expect     Expect
	expectKeys []string
	checks     []declared.Check
	waivers    []declared.Waiver
}

// declarations make room in a document for the tables that package declared reads.
type declarations struct {
	Check tomlfile.Unread `toml:"check"`
	Waive tomlfile.Unread `toml:"waive"`
}

func readDeclarations(file *tomlfile.File, profile string) ([]declared.Check, []declared.Waiver, error) {
	checks, err := declared.ReadChecks(file, profile)
	if err != nil {
		return nil, nil, err
	}
	waivers, err := declared.ReadWaivers(file, profile, ignorable)
	return checks, waivers, err
}

// ParseProfile reads the contents of the profile at path. Its error is a *report.Error.
func ParseProfile(name, path string, data []byte) (Profile, error) {
	var document struct {
		Version int      `toml:"version"`
		Use     []string `toml:"use"`
		Expect  Expect   `toml:"expect"`
		declarations
	}
	file, err := tomlfile.Decode(path, data, version, &document)
	if err != nil {
		return Profile{}, err
	}
	c := &checker{file: file}
	c.require(document.Version == version, "version", "must be given, as version = %d", version)
	validateUse(c, document.Use)
	document.Expect.validate(c)
	if c.err != nil {
		return Profile{}, c.err
	}
	profile := Profile{name: name, use: document.Use, expectKeys: document.Expect.finish(file.Has)}
	profile.expect = document.Expect
	profile.checks, profile.waivers, err = readDeclarations(file, name)
	return profile, err
}

func validateUse(c *checker, names []string) {
	for _, name := range names {
		c.require(!strings.HasSuffix(name, ".toml"), "use", "holds %q; write a profile's name without .toml", name)
		c.require(validName(strings.TrimPrefix(name, "builtin/")), "use", "holds %q; a profile's name is %s", name, nameRule)
	}
}

// expectFields copy one key of [expect] each.
var expectFields = map[string]func(to *Expect, from Expect){
	"commands":      func(to *Expect, from Expect) { to.Commands = from.Commands },
	"min_disk_free": func(to *Expect, from Expect) { to.MinDiskFree = from.MinDiskFree },
	"min_memory":    func(to *Expect, from Expect) { to.MinMemory = from.MinMemory },
	"gpus":          func(to *Expect, from Expect) { to.GPUs = from.GPUs },
	"ports":         func(to *Expect, from Expect) { to.Ports = from.Ports },
	"ignore":        func(to *Expect, from Expect) { to.Ignore = from.Ignore },
}

// finish completes a decoded [expect], and returns the keys that its file sets.
func (e *Expect) finish(has func(key string) bool) []string {
	// An empty list of ports expects that none is open.
	if has("expect.ports") && e.Ports == nil {
		e.Ports = []int{}
	}
	var given []string
	for _, key := range slices.Sorted(maps.Keys(expectFields)) {
		if has("expect." + key) {
			given = append(given, key)
		}
	}
	return given
}

// WithProfiles returns the target with its profiles merged in. A check, a waiver or a key of [expect]
// replaces the same one of an earlier profile, and the target's own replace them all.
func (t Target) WithProfiles(load func(name string) (Profile, error)) (Target, error) {
	if len(t.Use)+len(t.Checks)+len(t.Waivers) == 0 {
		return t, nil
	}
	m := merger{target: t, load: load, merged: map[string]bool{}}
	for _, name := range t.Use {
		if err := m.use(name, nil); err != nil {
			return t, err
		}
	}
	m.add(Profile{expect: t.Expect, expectKeys: t.expectKeys, checks: t.Checks, waivers: t.Waivers})
	t.Expect = m.expect
	t.Checks = lastOfEach(m.checks, func(check declared.Check) string { return check.ID })
	t.Waivers = lastOfEach(m.waivers, func(waiver declared.Waiver) string { return waiver.Check })
	err := t.validateMerged()
	return t, err
}

type merger struct {
	target  Target
	load    func(name string) (Profile, error)
	merged  map[string]bool
	expect  Expect
	checks  []declared.Check
	waivers []declared.Waiver
}

// use merges a profile after those that it uses. path holds the profiles that led to it.
func (m *merger) use(name string, path []string) error {
	switch {
	case slices.Contains(path, name):
		return m.target.invalid(path[len(path)-1], "its profiles make a cycle: %s → %s", strings.Join(path, " → "), name)
	case len(path) == maxProfileDepth:
		return m.target.invalid(path[len(path)-1], "its profiles are nested deeper than the limit of %d", maxProfileDepth)
	case m.merged[name] && len(path) > 0:
		// Merging a shared base again would undo what the profiles since then have replaced.
		return nil
	}
	profile, err := m.load(name)
	if err != nil {
		return err
	}
	if len(profile.expectKeys) > 0 && !backend.Of(m.target.Backend).Takes("expect") {
		return m.target.invalid(name, "the profile %s has [expect], which does not apply to the %s backend", name, m.target.Backend)
	}
	for _, inner := range profile.use {
		if err := m.use(inner, append(slices.Clip(path), name)); err != nil {
			return err
		}
	}
	m.merged[name] = true
	m.add(profile)
	return nil
}

func (m *merger) add(profile Profile) {
	for _, key := range profile.expectKeys {
		expectFields[key](&m.expect, profile.expect)
	}
	m.checks = append(m.checks, profile.checks...)
	m.waivers = append(m.waivers, profile.waivers...)
}

// lastOfEach keeps the last item with each key, in the place of the first.
func lastOfEach[T any](items []T, keyOf func(T) string) []T {
	var kept []T
	places := map[string]int{}
	for _, item := range items {
		if at, seen := places[keyOf(item)]; seen {
			kept[at] = item
		} else {
			places[keyOf(item)] = len(kept)
			kept = append(kept, item)
		}
	}
	return kept
}

// invalid is an error that no one line causes. profile is the one to look at, or empty for the target's file.
func (t Target) invalid(profile, format string, args ...any) error {
	next := fault.Ours("profile show %s", profile)
	if profile == "" {
		next = fault.Ours("show %s", t.Name)
	}
	return fault.New(report.ConfigInvalid, next, "%s: %s", t.Name, fmt.Sprintf(format, args...))
}

func (t *Target) validateMerged() error {
	if len(t.Checks) > declared.MaxChecks {
		return t.invalid("", "with its profiles it has %d checks; the limit is %d", len(t.Checks), declared.MaxChecks)
	}
	if err := declared.Ask(t.Checks).CheckSize(); err != nil {
		return t.invalid("", "%v", err)
	}
	if check, found := t.unanswerable(); found {
		return t.invalid(check.Origin.Profile, "%v: %s", check.Origin.In(t.Name), t.explainUnanswerable(check))
	}
	waivable := map[string]bool{}
	for _, check := range t.Checks {
		waivable[check.ID] = true
	}
	// A sandbox's own checks are its promises, and have some of the same names.
	if backend.IsHost(t.Backend) {
		for _, id := range ignorable {
			waivable[id] = true
		}
	}
	for _, waiver := range t.Waivers {
		// A profile may waive a check that only some of its targets have.
		if !waivable[waiver.Check] && waiver.Origin.Profile == "" {
			meant, _ := nearest.To(waiver.Check, slices.Sorted(maps.Keys(waivable)))
			return t.invalid("", "%v: there is no check %q to waive; the nearest is %q", waiver.Origin.In(t.Name), waiver.Check, meant)
		}
	}
	t.Waivers = slices.DeleteFunc(t.Waivers, func(waiver declared.Waiver) bool { return !waivable[waiver.Check] })
	return nil
}

func (t Target) unanswerable() (check declared.Check, found bool) {
	if backend.IsHost(t.Backend) {
		return check, false
	}
	at := slices.IndexFunc(t.Checks, declared.Check.NeedsHost)
	if at < 0 {
		return check, false
	}
	return t.Checks[at], true
}

func (t Target) explainUnanswerable(check declared.Check) string {
	return fmt.Sprintf("the check %q does not apply to the %s backend; a sandbox answers file, package, user, group, "+
		"mount, sysctl, and tls of a path", check.ID, t.Backend)
}
