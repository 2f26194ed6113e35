package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// planOne is the action that makes one target's plan. It changes nothing.
func (r *rollout) planOne(ctx context.Context, j *engine.Job) error {
	err := j.Conclude(ctx, r.makePlan(ctx, j))
	if j.Result.Deploy == nil {
		j.Result.Deploy = &report.Deploy{App: r.App.Name}
	}
	if err != nil {
		j.Result.Deploy.Outcome = outcomeBeforeSwitch(err)
	}
	return err
}

func (r *rollout) makePlan(ctx context.Context, j *engine.Job) error {
	site := siteOf(j)
	reading := site.reading(j, r.App)
	if r.Rollback == nil {
		reading.Unfit = cmp.Or(reading.Unfit, r.unfit, site.checkDeploy(j.Target(), r.App))
	}
	reading.Freshness.IgnoreDeclaredFailures = true
	if r.Doctor && !r.Apply {
		reading.Freshness.Doctor = check.NewExamination(j).First()
	}
	ctx, session, err := j.Connect(ctx, reading)
	if err != nil {
		return err
	}
	keepFindings(j)
	made := &plan{app: r.App, target: j.Name(), identity: *j.Result.Identity}
	err = site.makePlan(ctx, j, session, r, made)
	if made.terms.SHA256 != "" {
		j.Result.Deploy = made.describe()
	}
	if err != nil {
		return err
	}
	j.Result.Deploy.Outcome = report.OutcomePlanned
	if made.unchanged {
		j.Result.Deploy.Outcome = report.OutcomeUnchanged
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plans[j.Name()] = made
	return nil
}

func outcomeBeforeSwitch(err error) report.DeployOutcome {
	if outcome.IsRefusal(fault.From(err).Code) {
		return report.OutcomeRefused
	}
	return report.OutcomeNotStarted
}

// keepFindings cuts the checks of a doctor that ran first down to its findings. A declared check
// that failed does not stop a deploy, so it becomes a warning.
func keepFindings(j *engine.Job) {
	j.Result.Checks = slices.DeleteFunc(j.Result.Checks, func(check report.Check) bool {
		return check.Status == report.Pass || check.Status == report.Skip
	})
	for i := range j.Result.Checks {
		j.Result.Checks[i].Status = report.Warn
		j.Result.Checks[i].Summary = "beforehand: " + j.Result.Checks[i].Summary
	}
}
