package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// planOne is the action that makes one target's plan. It changes nothing.
func (r *rollout) planOne(ctx context.Context, j *engine.Job) error {
	made := &plan{
		app: r.App, target: j.Name(), definition: j.Target(),
		preapproved: j.Policy().Deploy.Covers(r.App.Name, j.Target().Tags),
	}
	err := j.Conclude(ctx, made.present(&j.Result, r.makePlan(ctx, j, made)))
	if err != nil {
		j.Result.Deploy.Outcome = outcomeBeforeSwitch(err)
		return err
	}
	r.warnOfUnrecordedLabel(j, made)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plans[j.Name()] = made
	return nil
}

// warnOfUnrecordedLabel is needed because only a switch writes a label down.
func (r *rollout) warnOfUnrecordedLabel(j *engine.Job, made *plan) {
	kept := ""
	if p := made.onHost; p != nil {
		kept = p.host.find(p.host.live).origin().Label
	}
	if made.unchanged && r.Label != "" && r.Label != kept {
		j.AddChecks(fault.Warned("label", fault.Ours("releases %s %s", r.App.Name, j.Name()),
			"the label %q is not recorded, since this release is live already; name it by its id, %s",
			r.Label, made.found.Release))
	}
}

// makePlan reads the target even if the manifest or the folder will stop the deploy, so as to name every obstacle.
func (r *rollout) makePlan(ctx context.Context, j *engine.Job, made *plan) error {
	site := siteOf(j)
	reading := site.reading(j, r.App)
	reading.Freshness = r.freshness()
	if r.Doctor && !r.Apply {
		reading.Freshness.Doctor = check.NewExamination(j).First()
	}
	permit, err := j.Admit(ctx, reading)
	if err != nil {
		return err
	}
	var obstacles []error
	if r.Rollback == nil {
		obstacles = site.checkDeploy(j.Target(), r.Options)
	}
	unfit := r.sourceFor(j).unfit // The folder is listed before the target's clock starts.
	ctx, session, err := permit.Open(ctx)
	if err != nil {
		return errors.Join(slices.Concat([]error{unfit}, obstacles, []error{err})...)
	}
	keepFindings(j)
	made.identity = *j.Result.Identity
	return errors.Join(append(obstacles, site.makePlan(ctx, j, session, r, made))...)
}

// freshness lets a broken service be deployed to, and a sick host be rolled back.
func (r *rollout) freshness() engine.Freshness {
	return engine.Freshness{IgnoreDeclaredFailures: true, IgnoreHealth: r.Rollback != nil}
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
