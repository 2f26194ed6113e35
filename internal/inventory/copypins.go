package inventory

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/inventory/importer"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// CopyPins pins the selected targets that have no pin, from another known_hosts file. A target
// that is still untrusted afterwards fails. The notes say what was passed over in the file.
func (inv *Inventory) CopyPins(ctx context.Context, selection Selection, knownHosts string) (r report.Report, notes []string) {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.Select("trust", selection)
	var plan *importer.Plan
	if err == nil {
		err = inv.checkAndReconfigure("trust", "known_hosts="+fault.Tilde(knownHosts), names, func(s *Snapshot) (rewrites []rewrite, err error) {
			if plan, err = s.planCopy(ctx, names, knownHosts); err != nil {
				return nil, err
			}
			rewrites, _, err = s.planPinMoves(nil, plan.KnownHosts)
			return rewrites, err
		})
	}
	if err != nil {
		return outcome.Failure("trust", report.ReadOnly, err), nil
	}
	trust := map[string]importer.Trust{}
	for _, item := range plan.Items {
		trust[item.Name] = item.Trust
	}
	after := inv.Snapshot()
	defer after.Close()
	results := make([]report.Result, len(names))
	for i, name := range names {
		result, err := after.describeWithTrust(name)
		switch t := trust[name]; {
		case t.Problem == "":
		case len(t.Pins) == 0:
			err = fault.New(report.HostKeyUntrusted, t.Next, "%s: %s", name, t.Problem)
		default:
			result.Checks = append(result.Checks, fault.Warned("pin", t.Next, "%s", t.Problem))
		}
		results[i] = outcome.Finish(result, err)
	}
	return outcome.Report("trust", report.ReadOnly, results...), outcome.CleanLines(plan.Notes)
}

func (s *Snapshot) planCopy(ctx context.Context, names []string, knownHosts string) (*importer.Plan, error) {
	known, err := s.knownHosts()
	if err != nil {
		return nil, err
	}
	var hosts []targets.Target
	for _, name := range names {
		if target, err := s.Target(name); err == nil && backend.IsHost(target.Backend) {
			hosts = append(hosts, target)
		}
	}
	return importer.PlanPins(ctx, knownHosts, known, hosts)
}
