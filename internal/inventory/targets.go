package inventory

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// List describes the selected targets, or all of them, without connecting.
func (inv *Inventory) List(command string, selection Selection) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.candidates(selection)
	if err != nil {
		return outcome.Failure(command, report.ReadOnly, err)
	}
	results := make([]report.Result, len(names))
	for i, name := range names {
		results[i] = s.listed(name)
	}
	return outcome.Report(command, report.ReadOnly, results...)
}

func (s *Snapshot) listed(name string) report.Result {
	target, err := s.Target(name)
	if err != nil {
		return outcome.Finish(report.Result{Target: name}, err)
	}
	jumps, err := s.JumpsTo(target)
	result := Describe(target, jumps)
	if err != nil || !backend.IsHost(target.Backend) {
		return outcome.Finish(result, err)
	}
	known, err := s.knownHosts()
	if err != nil {
		return outcome.Finish(result, err)
	}
	pins := known.Pins(target.Host, target.Port)
	check := fault.Warned("identity", fault.Ours("trust %s", name), "not trusted yet")
	if len(pins) > 0 {
		check = pinCheck(name, pins[0])
		if !pins[0].Authority {
			result.Identity.HostKey = ssh.FingerprintSHA256(pins[0].Key)
		}
	}
	result.Checks = []report.Check{check}
	return outcome.Finish(result, nil)
}

// A Definition is what show adds to a target's line of the list.
type Definition struct {
	Path     string   `json:"path"`
	Text     string   `json:"text"`
	Enforced []string `json:"enforced"` // the manifest's axes that the lane imposes
}

// Show describes one target and its file.
func (inv *Inventory) Show(name string) (report.Report, *Definition) {
	shown := inv.List("show", Selection{Names: []string{name}})
	if !shown.OK {
		return shown, nil
	}
	s := inv.Snapshot()
	defer s.Close()
	data, _ := inv.readTargetFile(name)
	text, _ := textfile.Clean(data)
	definition := &Definition{Path: fault.Tilde(inv.targetPath(name)), Text: redact.String(string(text)), Enforced: []string{}}
	if target, err := s.Target(name); err == nil && s.lanes[target.Backend] != nil {
		definition.Enforced = append(definition.Enforced, s.lanes[target.Backend].Enforces(target).Enforced...)
	}
	return shown, definition
}

// Add registers a target. Adding one that exists with the same settings changes
// nothing but, at most, its trust for the better.
func (inv *Inventory) Add(ctx context.Context, name string, settings []targets.Setting, trust TrustOptions) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	target, _, err := s.draft(name, settings)
	if err == nil {
		err = trust.check(target)
	}
	if err != nil {
		return outcome.Failure("add", report.ReadOnly, err)
	}
	var found *proof
	if trust.Fingerprint != "" || trust.Confirm != nil && s.isUnpinned(target) {
		if found, err = s.establish(ctx, target, trust); errors.Is(err, errDeclined) {
			err = nil
		}
	}
	if err == nil {
		err = inv.reconfigure("add", summarise(settings)+found.summary(), []string{name}, func(s *Snapshot) ([]rewrite, error) {
			_, file, err := s.draft(name, settings)
			if err != nil {
				return nil, err
			}
			// The pin goes first: a crash between the two leaves no untrusted target.
			pins, err := s.pinning(target, found, false)
			return append(pins, file...), err
		})
	}
	return inv.trustReport("add", s, target, err)
}

// draft makes a new target's file. For one that is already so, it has no rewrite.
func (s *Snapshot) draft(name string, settings []targets.Setting) (targets.Target, []rewrite, error) {
	if err := targets.CheckName(name); err != nil {
		return targets.Target{}, nil, err
	}
	path := s.inv.targetPath(name)
	before, err := s.inv.readTargetFile(name)
	if err != nil {
		return targets.Target{}, nil, err
	}
	after, target, err := targets.Edit(path, before, settings...)
	if before != nil {
		existing, broken := targets.Parse(path, before)
		if broken == nil && (err != nil || !reflect.DeepEqual(existing, target)) {
			broken = fault.New(report.Usage, fault.Ours("show %s", name), "%s exists with other settings, and was left as it is; change it with set, or remove it first", name)
		}
		return existing, nil, broken
	}
	if err != nil {
		return target, nil, err
	}
	if names, err := s.inv.Names(); err != nil {
		return target, nil, err
	} else if len(names) >= maxTargets {
		return target, nil, s.inv.tooManyTargets(len(names) + 1)
	}
	_, err = s.JumpsTo(target)
	return target, []rewrite{{path, nil, after}}, err
}

func summarise(settings []targets.Setting) string {
	var words []string
	for _, setting := range settings {
		words = append(words, setting.Key+"="+setting.Value)
	}
	return strings.Join(words, " ")
}

// Set changes every named target, or none.
func (inv *Inventory) Set(names []string, settings []targets.Setting) report.Report {
	names = slices.Compact(slices.Clone(names))
	plan := func(s *Snapshot) ([]rewrite, error) {
		var rewrites []rewrite
		for _, name := range names {
			before, err := s.existingFile(name)
			if err != nil {
				return nil, err
			}
			after, target, err := targets.Edit(s.inv.targetPath(name), before, settings...)
			if err != nil {
				return nil, err
			}
			if s.assume(target); !bytes.Equal(before, after) {
				rewrites = append(rewrites, rewrite{s.inv.targetPath(name), before, after})
			}
		}
		for _, name := range names {
			target, _ := s.Target(name)
			if _, err := s.JumpsTo(target); err != nil {
				return nil, err
			}
			// The result shows the target's trust, and must not fail after the change is made.
			if _, err := s.knownHosts(); err != nil && backend.IsHost(target.Backend) {
				return nil, err
			}
		}
		return rewrites, nil
	}
	if err := inv.rehearsed("set", summarise(settings), names, plan); err != nil {
		return outcome.Failure("set", report.ReadOnly, err)
	}
	return inv.List("set", Selection{Names: names})
}

// rehearsed tries a plan before taking the lock, so that bad input creates nothing.
func (inv *Inventory) rehearsed(action, params string, names []string, plan func(*Snapshot) ([]rewrite, error)) error {
	s := inv.Snapshot()
	defer s.Close()
	if _, err := plan(s); err != nil {
		return err
	}
	return inv.reconfigure(action, params, names, plan)
}

// existingFile returns the contents of a target's file, which may be broken.
func (s *Snapshot) existingFile(name string) ([]byte, error) {
	if _, err := s.Named(name); err != nil && (!fault.Is(err, report.ConfigInvalid) || errors.Is(err, fault.ErrNewer)) {
		return nil, err
	}
	return s.inv.readTargetFile(name)
}

// Remove forgets a target, and its pin unless another target uses that.
func (inv *Inventory) Remove(name string) report.Report {
	var result report.Result
	err := inv.rehearsed("remove", "", []string{name}, func(s *Snapshot) ([]rewrite, error) {
		before, err := s.existingFile(name)
		if err != nil {
			return nil, err
		}
		target, broken := s.Target(name)
		result = report.Result{Target: name, Backend: target.Backend}
		rewrites := []rewrite{{s.inv.targetPath(name), before, nil}}
		sharer, err := s.dependents(name, target)
		switch {
		case err != nil || broken != nil || !backend.IsHost(target.Backend):
			return rewrites, err
		case sharer != "":
			result.Checks = []report.Check{fault.Passed("identity", "its pin stays, for %s", sharer)}
			return rewrites, nil
		}
		pins, err := s.unpinning(target)
		if len(pins) > 0 {
			result.Checks = []report.Check{fault.Passed("identity", "its pin was removed too")}
		}
		return append(rewrites, pins...), err
	})
	if err != nil {
		return outcome.Failure("remove", report.ReadOnly, err)
	}
	inv.Home.MarkFailed(name, false)
	return outcome.Report("remove", report.ReadOnly, outcome.Finish(result, inv.Home.RemoveReceipt(name)))
}

// dependents names another target that may use the same pin, and fails if one
// jumps through this target.
func (s *Snapshot) dependents(name string, target targets.Target) (sharer string, err error) {
	names, err := s.inv.Names()
	for _, otherName := range names {
		switch other, broken := s.Target(otherName); {
		case otherName == name:
		case other.Jump == name:
			return "", fault.New(report.Usage, fault.Ours("set %s jump=", otherName), "%s is the jump host of %s; change or remove that first", name, otherName)
		case broken != nil || other.Host == target.Host && other.Port == target.Port:
			sharer = otherName
		}
	}
	return sharer, err
}
