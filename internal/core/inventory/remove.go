package inventory

import (
	"cmp"
	"context"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/parallel"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// Remove forgets every selected target or none, and the pins that no other target needs.
func (inv *Inventory) Remove(selection Selection) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.selectToChange("remove", selection)
	var results []report.Result
	if err == nil {
		err = inv.CheckAndReconfigure("remove", "", names, func(s *Snapshot) (rewrites []Rewrite, err error) {
			rewrites, results, err = s.planRemove(names)
			return rewrites, err
		})
	}
	if err != nil {
		return outcome.Failure("remove", report.ReadOnly, err)
	}
	for i, err := range inv.Forget(names) {
		results[i] = outcome.Finish(results[i], err)
	}
	return outcome.Report("remove", report.ReadOnly, results...)
}

func (s *Snapshot) planRemove(names []string) ([]Rewrite, []report.Result, error) {
	var edits []edit
	var rewrites []Rewrite
	for _, name := range names {
		change, err := s.startEdit(name)
		if err != nil {
			return nil, nil, err
		}
		edits = append(edits, change)
		rewrites = append(rewrites, change.file)
		s.assumeRemoved(name)
	}
	for _, name := range names {
		behind, _, err := s.behind(name)
		if err != nil {
			return nil, nil, err
		}
		if len(behind) > 0 {
			return nil, nil, fault.New(report.Usage, fault.Edit(s.inv.targetPath(behind[0].Name)),
				"%s is the jump host of %s; give that another jump host, or remove it first", name, behind[0].Name)
		}
	}
	pins, remarks, err := s.planPinMoves(edits, nil)
	results := make([]report.Result, len(names))
	for i, name := range names {
		results[i] = report.Result{Target: name, Backend: edits[i].before.Backend, Checks: remarks[name]}
		if edits[i].before.Name == "" {
			results[i].Checks = []report.Check{fault.Warned("identity", fault.Edit(s.inv.knownHostsPath()),
				"its file was broken, so any pin that it had stays")}
		}
	}
	return slices.Concat(rewrites, pins), results, err
}

// Forget removes all that the home keeps for targets that are gone, and returns the error of each.
// A later target of the same name gets none of it.
func (inv *Inventory) Forget(names []string) []error {
	return parallel.Map(filesAtOnce, names, inv.forget)
}

func (inv *Inventory) forget(name string) error {
	err := inv.ForgetState(name)
	for _, path := range inv.certificates().Of(name) {
		err = cmp.Or(err, state.RemoveFile(path))
	}
	for _, cache := range lane.RemainsOf(inv.Lanes).Caches(inv.Home) {
		if cache.Target == name {
			err = cmp.Or(err, inv.removeCache(cache))
		}
	}
	return err
}

func (inv *Inventory) removeCache(cache lane.Cache) error {
	removed, err := cache.RemoveIfIdle(context.Background())
	if err == nil && !removed {
		folder := fault.Tilde(inv.Home.Path("state", "caches", cache.Target))
		return fault.New(report.CleanupUnconfirmed, fault.OnClient("rm -rf %s", folder),
			"a run is still using a cache of %s, so that stays; remove it once the run has ended", cache.Target)
	}
	return err
}
