package check

import (
	"context"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// WithGate adds to the plan of a change what a Gate needs.
func WithGate(plan engine.Plan, j *engine.Job) engine.Plan { return withDeclared(plan, j) }

// A Gate holds a change against the declared checks that passed before it.
type Gate struct {
	job     *engine.Job
	session *engine.Session
	passed  []string
}

// NewGate asks the target's declared checks. Call it before the change.
func NewGate(ctx context.Context, j *engine.Job, session *engine.Session) (Gate, error) {
	gate := Gate{job: j, session: session}
	outcomes, err := gate.ask(ctx)
	for _, outcome := range outcomes {
		if outcome.Status == report.Pass {
			gate.passed = append(gate.passed, outcome.ID)
		}
	}
	return gate, err
}

// IsEmpty reports whether no check passed, so that none can break.
func (g Gate) IsEmpty() bool { return len(g.passed) == 0 }

// Broken asks again, and returns the checks that no longer pass.
func (g Gate) Broken(ctx context.Context) ([]report.Check, error) {
	outcomes, err := g.ask(ctx)
	return slices.DeleteFunc(outcomes, func(outcome report.Check) bool {
		return outcome.Status == report.Pass || !slices.Contains(g.passed, outcome.ID)
	}), err
}

func (g Gate) ask(ctx context.Context) ([]report.Check, error) {
	target := g.job.Target()
	var seen lane.Examination
	if questions := declared.Ask(target.Checks).Input; questions != "" {
		var err error
		if seen, err = g.session.Examine(ctx, "declared", questions); err != nil {
			return nil, err
		}
	}
	outcomes := judgeDeclared(target.Checks, g.job, g.session, seen)
	declared.Waive(outcomes, target.Waivers, time.Now())
	return outcomes, nil
}
