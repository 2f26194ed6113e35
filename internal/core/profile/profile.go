// Package profile reads profiles, and merges them into a target.
package profile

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
	"github.com/spark-remote/spark-remote/internal/core/expect"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const (
	version         = 1
	maxProfileDepth = 16
)

// A Profile is a file of the profiles folder: checks, waivers and expectations that many targets share.
type Profile struct {
	name    string
	use     []string
	logs    []string
	expect  expect.Expect
	checks  []declared.Check
	waivers []declared.Waiver
}

// Parse reads the contents of the profile at path. Its error is a *report.Error.
func Parse(name, path string, data []byte) (Profile, error) {
	var document struct {
		Version int           `toml:"version"`
		Use     []string      `toml:"use"`
		Logs    []string      `toml:"logs"`
		Expect  expect.Expect `toml:"expect"`
		expect.Declarations
	}
	file, err := tomlfile.Decode(path, data, version, &document)
	if err != nil {
		return Profile{}, err
	}
	c := &tomlfile.Checker{File: file}
	c.Require(document.Version == version, "version", "must be given, as version = %d", version)
	expect.ValidateLogs(c, document.Logs)
	expect.ValidateUse(c, document.Use)
	expect.Validate(c, document.Expect)
	if c.Err != nil {
		return Profile{}, c.Err
	}
	expect.Finish(&document.Expect, file.Has)
	profile := Profile{name: name, use: document.Use, logs: document.Logs, expect: document.Expect}
	profile.checks, profile.waivers, err = expect.ReadDeclarations(file, name)
	return profile, err
}

// Merge returns the target with its profiles merged in. A check, a waiver or a key of [expect]
// replaces the same one of an earlier profile, and the target's own replace them all.
func Merge(t targets.Target, load func(name string) (Profile, error)) (targets.Target, error) {
	if len(t.Use)+len(t.Logs)+len(t.Checks)+len(t.Waivers) == 0 {
		return t, nil
	}
	m := merger{target: t, load: load, merged: map[string]bool{}}
	for _, name := range t.Use {
		if err := m.use(name, nil); err != nil {
			return t, err
		}
	}
	m.add(Profile{expect: t.Expect, logs: t.Logs, checks: t.Checks, waivers: t.Waivers})
	t.Expect = m.expect
	if backend.IsHost(t.Backend) {
		t.Logs = lastOfEach(m.logs, func(source string) string { return source })
	}
	t.Checks = declared.Merge(m.checks)
	t.Waivers = lastOfEach(m.waivers, func(waiver declared.Waiver) string { return waiver.Check })
	err := validateMerged(&t)
	return t, err
}

type merger struct {
	target  targets.Target
	load    func(name string) (Profile, error)
	merged  map[string]bool
	logs    []string
	expect  expect.Expect
	checks  []declared.Check
	waivers []declared.Waiver
}

// use merges a profile after those that it uses. path holds the profiles that led to it.
func (m *merger) use(name string, path []string) error {
	switch {
	case slices.Contains(path, name):
		cycle := strings.Join(path, " → ")
		return invalid(m.target, path[len(path)-1], "its profiles make a cycle: %s → %s", cycle, name)
	case len(path) == maxProfileDepth:
		return invalid(m.target, path[len(path)-1],
			"its profiles are nested deeper than the limit of %d", maxProfileDepth)
	case m.merged[name] && len(path) > 0:
		// Merging a shared base again would undo what the profiles since then have replaced.
		return nil
	}
	profile, err := m.load(name)
	if err != nil {
		return err
	}
	if expect.IsGiven(profile.expect) && !backend.Of(m.target.Backend).Takes("expect") {
		return invalid(m.target, name,
			"the profile %s has [expect], which does not apply to the %s backend", name, m.target.Backend)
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
	expect.Merge(&m.expect, profile.expect)
	m.logs = append(m.logs, profile.logs...)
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
func invalid(t targets.Target, profile, format string, args ...any) error {
	next := fault.Ours("profile show %s", profile)
	if profile == "" {
		next = fault.Ours("show %s", t.Name)
	}
	return fault.New(report.ConfigInvalid, next, "%s: %s", t.Name, fmt.Sprintf(format, args...))
}

func validateMerged(t *targets.Target) error {
	if len(t.Checks) > declared.MaxChecks {
		return invalid(*t, "", "with its profiles it has %d checks; the limit is %d", len(t.Checks), declared.MaxChecks)
	}
	if len(t.Logs) > declared.MaxLogs {
		return invalid(*t, "", "with its profiles it has %d logs; the limit is %d", len(t.Logs), declared.MaxLogs)
	}
	if err := declared.Ask(t.Checks).CheckSize(); err != nil {
		return invalid(*t, "", "%v", err)
	}
	if check, why := expect.Unanswerable(t.Backend, t.Checks); why != "" {
		return invalid(*t, check.Origin.Profile, "%v: %s", check.Origin.In(t.Name), why)
	}
	return validateWaivers(t)
}

func validateWaivers(t *targets.Target) error {
	if len(t.Waivers) == 0 {
		return nil
	}
	waivable := map[string]bool{}
	for _, check := range t.Checks {
		waivable[check.ID] = true
	}
	// A sandbox's own checks are its promises, and have some of the same names.
	if backend.IsHost(t.Backend) {
		for _, id := range expect.Ignorable {
			waivable[id] = true
		}
	}
	for _, id := range backend.Of(t.Backend).Waivable {
		waivable[id] = true
	}
	ids := slices.Sorted(maps.Keys(waivable))
	for i, waiver := range t.Waivers {
		switch {
		case waivable[waiver.Check]:
		case waiver.Origin.Profile != "": // A profile may waive a check that only some of its targets have.
			t.Waivers[i].MarkIdle(ids)
		default:
			meant, _ := nearest.To(waiver.Check, ids)
			return invalid(*t, "",
				"%v: there is no check %q to waive; the nearest is %q", waiver.Origin.In(t.Name), waiver.Check, meant)
		}
	}
	return nil
}
