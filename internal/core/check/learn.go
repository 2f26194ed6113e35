package check

import (
	"context"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// Learn looks at one host or Modal environment, and returns the text of a profile that it passes as it is now.
// If a part of the host could not be seen, the report is not OK, and the text says what it lacks.
func Learn(ctx context.Context, e *engine.Engine, selection engine.Selection) (report.Report, string) {
	var profile string
	action := func(ctx context.Context, j *engine.Job) (err error) {
		profile, err = learn(ctx, j)
		return err
	}
	r := e.Perform(ctx, selection, engine.Command{Name: "learn", Mode: report.ReadOnly, Action: action})
	return r, profile
}

func learn(ctx context.Context, j *engine.Job) (profile string, err error) {
	look := learnHost
	if backend.Of(j.Target().Backend).NamedObjects {
		look = learnObjects
	}
	learned, err := look(ctx, j)
	if err != nil {
		return "", err
	}
	if len(learned.Problems) > 0 {
		return learned.Text, fault.New(report.CheckFailed, fault.Ours("learn %s --timeout 5m", j.Name()),
			"the profile is not whole: %s", strings.Join(learned.Problems, "; "))
	}
	if learned.Checks == 0 {
		return "", fault.New(report.CheckFailed, fault.Ours("doctor %s", j.Name()),
			"nothing was found that is worth a check")
	}
	return learned.Text, nil
}

func learnHost(ctx context.Context, j *engine.Job) (declared.Learned, error) {
	plan := engine.Plan{Effect: engine.Reads, Probes: []string{"declared"}}
	if j.Traits().Sandbox {
		plan = engine.Plan{Unfit: fault.New(report.Usage, fault.Ours("doctor %s", j.Name()),
			"learn looks at services, ports and mounts, and a sandbox has none of its own")}
	}
	ctx, session, err := j.Connect(ctx, plan)
	if err != nil {
		return declared.Learned{}, err
	}
	seen, err := session.Examine(ctx, "declared", declared.Survey().Input)
	if fault.Is(err, report.ChecksNotAuthorized) || seen.Script.Release > 0 {
		next := fault.Ours("learn %s -i ~/.ssh/id_ed25519", j.Name())
		return declared.Learned{}, fault.New(report.ChecksNotAuthorized, next,
			"a locked key can ask only its target's declared checks; learn needs another key")
	}
	if err != nil {
		return declared.Learned{}, err
	}
	return declared.Learn(j.Name(), seen.Answers()), nil
}
