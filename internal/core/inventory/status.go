package inventory

import (
	"iter"
	"runtime"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/parallel"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// Status gives each selected target's latest doctor, without connecting.
func (inv *Inventory) Status(selection Selection) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.selectOrAll("status", selection)
	if err != nil {
		return outcome.Failure("status", report.ReadOnly, err)
	}
	results := parallel.Map(runtime.GOMAXPROCS(0), names, s.status)
	return outcome.Report("status", report.ReadOnly, results...)
}

// History gives what has changed on each selected target after since, without connecting.
// It reads one target at a time, since a fleet's histories are large.
func (inv *Inventory) History(selection Selection, since time.Time) (iter.Seq[report.Result], error) {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.selectOrAll("history", selection)
	return func(yield func(report.Result) bool) {
		for _, name := range names {
			target, _ := s.Target(name)
			changes, err := history.Changes(inv.Home, name)
			changes = slices.DeleteFunc(changes, func(change report.Transition) bool { return change.Time.Before(since) })
			result := report.Result{Target: name, Backend: target.Backend, History: append([]report.Transition{}, changes...)}
			if !yield(outcome.Finish(result, err)) {
				return
			}
		}
	}, err
}

// selectOrAll takes every target unless the selection says which.
func (s *Snapshot) selectOrAll(command string, selection Selection) ([]string, error) {
	selection.All = selection.All || len(selection.Names)+len(selection.Tags) == 0
	return s.Select(command, selection)
}

func (s *Snapshot) status(name string) report.Result {
	resolved, err := s.Resolve(name)
	described := Describe(resolved.Target, resolved.Jumps)
	described.Target = name
	if err != nil {
		return outcome.Finish(described, err)
	}
	latest, err := record.Read(s.inv.Home, name)
	next := fault.Ours("doctor %s", name)
	if err == nil && !latest.HasDoctor() {
		err = fault.New(report.NoFindings, next, "it has had no doctor yet")
	}
	if err != nil {
		return outcome.Finish(described, err)
	}
	result := *latest.Result
	if !s.decides(latest, resolved) {
		result = outcome.Finish(described,
			fault.New(report.NoFindings, next, "its address, account, pin or checks have changed since its latest doctor"))
	}
	result.Backend = described.Backend
	result.Tags = described.Tags
	result.LatestDoctor = s.verdictOf(latest, resolved)
	return result
}

// decides reports whether a record is about the target as it is now.
func (s *Snapshot) decides(latest record.Record, now Resolved) bool {
	if latest.Subject.Digest != "" {
		return latest.Subject.Covers(s.Subject(now))
	}
	// An earlier release kept only the digests of the whole definition, and the key that it saw.
	if latest.Definition != now.Digest() || latest.Manifest != state.Digest(now.Target.Manifest) {
		return false
	}
	seen := latest.Result.Identity
	return seen == nil || seen.HostKey == "" || slices.ContainsFunc(s.listPins(now.Target), func(pin Pin) bool {
		return pin.Authority || pin.Fingerprint == seen.HostKey
	})
}

// hasFailed reports whether --failed selects a target. An edit that voids its latest doctor counts too.
func (s *Snapshot) hasFailed(name string) bool {
	latest, err := record.Read(s.inv.Home, name)
	if err != nil || latest.Failed() {
		return true
	}
	if !latest.HasDoctor() {
		return false
	}
	resolved, err := s.Resolve(name)
	return err != nil || !s.decides(latest, resolved)
}

// latestDoctor is nil if there is none that can be read.
func (s *Snapshot) latestDoctor(name string) *report.LatestDoctor {
	latest, _ := record.Read(s.inv.Home, name)
	if !latest.HasDoctor() {
		return nil
	}
	resolved, _ := s.Resolve(name)
	return s.verdictOf(latest, resolved)
}

func (s *Snapshot) verdictOf(latest record.Record, now Resolved) *report.LatestDoctor {
	return &report.LatestDoctor{
		Status: latest.Result.Status, Time: latest.Ended, AgeSeconds: int64(time.Since(latest.Ended).Seconds()),
		Outdated: latest.Definition != now.Digest() || !s.decides(latest, now),
	}
}
