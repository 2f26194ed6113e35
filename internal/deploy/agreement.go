package deploy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// agree completes the hosts' plans with what only the whole fleet can tell.
func (r *rollout) agree(home state.Home, planned report.Report) report.Report {
	var hosts []host
	var lives, absent []string
	for _, result := range planned.Results {
		if p := r.plans[result.Target]; p == nil {
			absent = append(absent, lastLive(home, result.Target, r.App.Name))
		} else if p.onHost != nil {
			hosts = append(hosts, p.onHost.host)
			lives = append(lives, p.onHost.host.live)
		}
	}
	if len(hosts) == 0 {
		return planned
	}
	var to string
	var undecided error
	if r.Rollback != nil {
		to, undecided = wayBack(hosts, absent, r.Rollback.To)
	}
	for i, result := range planned.Results {
		made := r.plans[result.Target]
		if made == nil || made.onHost == nil {
			continue
		}
		p, err := made.onHost, undecided
		switch {
		case r.Rollback == nil:
			p.planDeploy(p.release(), lives...)
		case err != nil:
			err = fault.New(report.PolicyDenied, fault.Ours("releases %s %s", r.App.Name, p.target), "%v", err)
		default:
			err = p.planRollback(to)
			result.Checks = append(result.Checks, p.warnings()...)
		}
		err = made.present(&result, err)
		planned.Results[i] = outcome.Finish(result, err)
	}
	return outcome.Report(planned.Command, planned.Mode, planned.Results...)
}

// planRollback takes "" for a fleet with no good release. There, the repair alone stops an interrupted first deploy.
func (p *hostPlan) planRollback(to string) error {
	if !p.host.pending || p.host.live != "" {
		if err := p.checkWayBack(to, p.host.has(to)); err != nil {
			return err
		}
		p.next = p.host.afterRollback(to)
	}
	p.complete()
	return errors.Join(append(p.obstacles(), p.checkManifest(p.definition))...)
}

// wayBack picks the one release that a rollback takes every host to. That is the newest that all have reached, or
// the one before it if all are on it. absent has the last known release of each host that did not answer, or "".
func wayBack(hosts []host, absent []string, to string) (string, error) {
	if to != "" {
		return findNamed(hosts, to)
	}
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return h.live == "" })
	if len(hosts) == 0 {
		return "", nil
	}
	live := hosts[0].live
	agreed := !slices.ContainsFunc(hosts, func(h host) bool { return h.live != live || h.pending }) &&
		!slices.ContainsFunc(absent, func(id string) bool { return id != "" && id != live })
	var reached [][]string
	for _, h := range hosts {
		ids := h.ids()[:h.index(h.live)+1]
		if agreed {
			ids = ids[:len(ids)-1]
		}
		// A host that has only just joined is reported, and does not stop the others.
		if len(ids) > 0 {
			reached = append(reached, ids)
		}
	}
	if len(reached) == 0 {
		return "", nil
	}
	for _, id := range slices.Backward(reached[0]) {
		if !slices.ContainsFunc(reached, func(ids []string) bool { return !slices.Contains(ids, id) }) {
			return id, nil
		}
	}
	return "", errors.New("the hosts keep no earlier release in common; deploy one to all, or name one with --to")
}

// findNamed takes a label, or the start of an id.
func findNamed(hosts []host, name string) (string, error) {
	var labelled, begun []string
	for _, h := range hosts {
		for _, r := range h.good {
			if r.origin().Label == name {
				labelled = append(labelled, r.id)
			}
			if strings.HasPrefix(r.id, name) {
				begun = append(begun, r.id)
			}
		}
	}
	if len(labelled) == 0 {
		labelled = begun
	}
	switch ids := slices.Compact(slices.Sorted(slices.Values(labelled))); len(ids) {
	case 0:
		return name, nil // Each host's plan says that it has no such release.
	case 1:
		return ids[0], nil
	default:
		return "", fmt.Errorf("%s names more than one release: %s", name, strings.Join(ids, ", "))
	}
}

// warnOfSplit gives the command that makes a fleet agree again, after a deploy that stopped half-way.
func (r *rollout) warnOfSplit(results []report.Result) {
	var names []string
	for _, result := range results {
		if r.plans[result.Target].onHost == nil {
			return
		}
		names = append(names, result.Target)
	}
	ahead := slices.IndexFunc(results, func(result report.Result) bool { return result.Error == nil })
	behind := slices.IndexFunc(results, func(result report.Result) bool {
		return result.Error != nil && result.Deploy.Previous != result.Deploy.Release
	})
	if ahead < 0 || behind < 0 {
		return
	}
	next := r.again(names...)
	if to := results[behind].Deploy.Previous; to != "" {
		next = Options{App: r.App, Rollback: &Rollback{To: to}}.again(names...)
	}
	results[behind].Deploy.MakeAgree = &next
}
