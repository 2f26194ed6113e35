package check

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// Learn looks at one host, and returns the text of a profile that it passes as it is now.
// The text is empty unless the report is OK.
func Learn(ctx context.Context, e *engine.Engine, selection engine.Selection) (report.Report, string) {
	action := &learn{}
	r := e.Perform(ctx, selection, engine.Command{Name: "learn", Mode: report.ReadOnly, New: func() engine.Action { return action }})
	return r, action.profile
}

type learn struct{ profile string }

func (*learn) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	if j.Traits().Sandbox {
		return engine.Plan{}, fault.New(report.Usage, fault.Ours("doctor %s", j.Name()),
			"learn looks at services, ports and mounts, and a sandbox has none of its own")
	}
	return engine.Plan{Effect: engine.Reads, Probes: []string{"declared"}}, nil
}

func (l *learn) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	seen, err := session.Examine(ctx, "declared", declared.Survey().Input)
	if fault.Is(err, report.ChecksNotAuthorized) {
		return fault.New(report.ChecksNotAuthorized, fault.Ours("learn %s -i ~/.ssh/id_ed25519", j.Name()),
			"a locked key can ask only its target's declared checks; learn needs another key")
	}
	if err != nil {
		return err
	}
	learned := declared.Learn(j.Name(), seen.Answers())
	for _, problem := range learned.Problems {
		j.AddChecks(fault.Warned("learn", fault.Ours("doctor %s", j.Name()), "%s", problem))
	}
	if learned.Checks == 0 {
		return fault.New(report.CheckFailed, fault.Ours("doctor %s", j.Name()), "nothing was found that is worth a check")
	}
	l.profile = learned.Text
	return nil
}

func (*learn) Finish(_ *engine.Job, err error) error { return err }
