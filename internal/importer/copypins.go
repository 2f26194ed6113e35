package importer

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// CopyPins pins the selected targets that have no pin, from another known_hosts file. A target
// that is still untrusted afterwards fails. The notes say what was passed over in the file.
func CopyPins(
	ctx context.Context, inv *inventory.Inventory, selection inventory.Selection, knownHosts string,
) (r report.Report, notes []string) {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.Select("trust", selection)
	var plan *Plan
	if err == nil {
		err = inv.CheckAndReconfigure("trust", "known_hosts="+fault.Tilde(knownHosts),
			names, func(s *inventory.Snapshot) (rewrites []inventory.Rewrite, err error) {
				if plan, err = planCopy(ctx, s, names, knownHosts); err != nil {
					return nil, err
				}
				return s.RewritesFor(nil, plan.KnownHosts)
			})
	}
	if err != nil {
		return outcome.Failure("trust", report.ReadOnly, err), nil
	}
	trust := map[string]Trust{}
	for _, item := range plan.Items {
		trust[item.Name] = item.Trust
	}
	after := inv.Snapshot()
	defer after.Close()
	results := make([]report.Result, len(names))
	for i, name := range names {
		result, err := after.DescribeWithTrust(name)
		switch t := trust[name]; {
		case t.Problem == "":
		case len(t.Pins) == 0:
			err = fault.New(report.HostKeyUntrusted, t.Next, "%s: %s", name, t.Problem)
		default:
			result.Checks = append(result.Checks, fault.Warned("pin", t.Next, "%s", t.Problem))
		}
		results[i] = outcome.Finish(result, err)
	}
	mode := report.ReadOnly
	if len(plan.KnownHosts) > 0 {
		mode = report.Mutating
	}
	return outcome.Report("trust", mode, results...), outcome.CleanLines(plan.Notes)
}

func planCopy(ctx context.Context, s *inventory.Snapshot, names []string, knownHosts string) (*Plan, error) {
	known, err := s.KnownHosts()
	if err != nil {
		return nil, err
	}
	var hosts []targets.Target
	for _, name := range names {
		if target, err := s.Target(name); err == nil && backend.IsHost(target.Backend) {
			hosts = append(hosts, target)
		}
	}
	return PlanPins(ctx, knownHosts, known, hosts)
}
