package check

import (
	"context"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// Probe runs one entry of the catalogue, under the same rules as the command
// that it belongs to.
func Probe(ctx context.Context, e *engine.Engine, id string, selection engine.Selection) report.Report {
	var command engine.Command
	switch id {
	case "doctor", "declared":
		command = Doctor(DoctorOptions{})
	case "smoke":
		command = Smoke(SmokeOptions{})
	case "logs":
		command = Logs()
	case "cleanup":
		command = Cleanup(false)
	case "vitals":
		command = Vitals()
	case "isolation":
		command = engine.Command{Name: "probe", Mode: report.Mutating, Params: "id=isolation", Action: isolation}
	case "deploy", "releases":
		return outcome.Failure("probe", report.ReadOnly,
			fault.New(report.Usage, fault.Ours("%s --help", id), "the %s script runs only through its own command", id))
	default:
		return outcome.Failure("probe", report.ReadOnly, UnknownProbe(id))
	}
	r := e.Perform(ctx, selection, command)
	r.Command = "probe"
	return r
}

// UnknownProbe is the error for an id that is not in the catalogue.
func UnknownProbe(id string) error {
	var ids []string
	for _, probe := range probes.All() {
		ids = append(ids, probe.ID())
	}
	return fault.New(report.Usage, fault.Ours("probe list"),
		"there is no probe %q; there are %s", id, strings.Join(ids, ", "))
}

// isolation counts as a change, since it starts a sandbox that may be billed.
func isolation(ctx context.Context, j *engine.Job) error {
	plan := engine.Plan{Probes: []string{"isolation"}}
	if !j.Traits().Sandbox {
		plan = engine.Plan{Unfit: fault.New(report.Usage, fault.Ours("doctor %s", j.Name()),
			"the isolation probe measures sandboxes, and SSH is none")}
	}
	ctx, session, err := j.Connect(ctx, plan)
	if err != nil {
		return err
	}
	_, err = examineAndJudge(ctx, j, session, "isolation", "")
	return err
}
