package engine

import (
	"context"
	"strings"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// Probe runs one entry of the catalogue, under the same rules as the command
// that it belongs to.
func (e *Engine) Probe(ctx context.Context, id string, selection Selection) report.Report {
	var act action
	switch id {
	case "doctor":
		act = doctorAction(DoctorOptions{})
	case "smoke":
		act = smokeAction(SmokeOptions{})
	case "cleanup":
		act = cleanupAction(false)
	case "isolation":
		act = isolationAction()
	default:
		return Failure("probe", report.ReadOnly, UnknownProbe(id))
	}
	result := e.across(ctx, selection, act)
	result.Command = "probe"
	return result
}

// UnknownProbe is the error for an id that is not in the catalogue.
func UnknownProbe(id string) error {
	var ids []string
	for _, probe := range probes.All() {
		ids = append(ids, probe.ID())
	}
	return fault.New(report.Usage, fault.Ours("probe list"), "there is no probe %q; there are %s", id, strings.Join(ids, ", "))
}

// isolationAction counts as a mutation, since it starts a sandbox that may be billed.
func isolationAction() action {
	return action{
		name: "probe", mode: report.Mutating, guarded: true, params: "id=isolation",
		classify: func(j *job) error {
			if !j.traits.Sandbox {
				return fault.New(report.Usage, fault.Ours("doctor %s", j.result.Target), "the isolation probe measures sandboxes, and SSH is none")
			}
			j.use("isolation")
			return nil
		},
		execute: func(ctx context.Context, j *job, conn lane.Conn) error {
			if _, err := j.examine(ctx, conn, "isolation", ""); err != nil {
				return err
			}
			return checkFailure(j.result.Target, j.result.Checks, report.Fail)
		},
	}
}
