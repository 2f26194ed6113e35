package check

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// Vitals shows what a host is doing now. It judges nothing, so it leaves no verdict and moves no baseline.
func Vitals() engine.Command {
	return engine.Command{Name: "probe", Mode: report.ReadOnly, Params: "id=vitals", Action: vitals}
}

func vitals(ctx context.Context, j *engine.Job) error {
	plan := engine.Plan{Effect: engine.Reads, Probes: []string{"vitals"}}
	if !backend.IsHost(j.Target().Backend) {
		plan = engine.Plan{Effect: engine.Reads, Unfit: fault.New(report.Usage, fault.Ours("doctor %s", j.Name()),
			"the vitals probe reads a host over SSH, and %s is none", j.Name())}
	}
	ctx, session, err := j.Connect(ctx, plan)
	if err != nil {
		return err
	}
	_, verdict, err := examine(ctx, j, session, "vitals", "")
	j.Result.Vitals = verdict.Vitals
	return err
}
