package check

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// Logs reads the end of each unit or file that a target lists, and nothing else.
func Logs() engine.Command {
	return engine.Command{Name: "probe", Mode: report.ReadOnly, Params: "id=logs", Action: readLogs}
}

func readLogs(ctx context.Context, j *engine.Job) error {
	sources := j.Target().Logs
	plan := engine.Plan{Effect: engine.Reads, Probes: []string{"logs"}}
	if len(sources) == 0 {
		plan.Unfit = fault.New(report.NoFindings, fault.Ours("set %s logs+=UNIT_OR_PATH", j.Name()),
			"it lists no logs, so nothing was read")
		if !backend.IsHost(j.Target().Backend) {
			plan.Unfit = fault.New(report.Usage, fault.Ours("doctor %s", j.Name()), "only an SSH target has logs")
		}
	}
	ctx, session, err := j.Connect(ctx, plan)
	if err != nil {
		return err
	}
	seen, err := session.Examine(ctx, "logs", declared.AskLogs(sources).Input)
	if err != nil {
		return err
	}
	j.Result.Logs, j.Result.Checks = declared.ReadLogs(sources, seen.Answers())
	return outcome.CheckFailure(j.Result, report.Fail)
}
