package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// conclude believes an outcome only if the host has said it, after it was asked to switch.
func (a *hostSwitch) conclude(j *engine.Job, seen lane.Examination, err error) error {
	d := j.Result.Deploy
	a.noteRepair(j, seen.Facts)
	said, _ := seen.Facts.Get("outcome")
	problem, stopped := seen.Facts.Get("problem")
	switch ended := report.DeployOutcome(said); {
	case a.askedToSwitch && ended == report.OutcomeDeployed:
		d.Outcome, d.Live, d.Kept = ended, d.Release, a.plan.next.ids()
		if left := seen.Facts.All("unpruned"); len(left) > 0 {
			j.AddChecks(fault.Warned("prune", fault.OnTarget("ls -l %s", a.App.Path+"/releases"),
				"the old release %s could not be removed", left[0]))
		}
		return nil
	case a.askedToSwitch && (ended == report.OutcomeRolledBack || ended == report.OutcomeRollbackFailed):
		d.Outcome = ended
		return a.explainFailure(j, seen.Facts)
	case a.toldToStop:
		return nil // The caller knows why.
	case stopped:
		return a.App.explainProblem(problem, j.Name())
	case !seen.Begun:
		return a.App.explainScript(err, j.Name())
	}
	d.Outcome, d.Live = report.OutcomeUnknown, ""
	sequel := "No switch had been asked for"
	if a.askedToSwitch {
		sequel = "If its script still lives, the host finishes the switch or goes back by itself"
	}
	return fault.New(report.DeployUnknown, fault.Ours("releases %s %s", a.App.Name, j.Name()),
		"the host's answer did not come back (%v). %s", cmp.Or(err, errors.New("it named no outcome")), sequel)
}

func (a *hostSwitch) noteRepair(j *engine.Job, facts evidence.Facts) {
	repair, repaired := facts.Get("repaired")
	if !repaired {
		return
	}
	d := j.Result.Deploy
	releases := fault.Ours("releases %s %s", d.App, j.Name())
	if repair == "link" {
		j.AddChecks(fault.Warned("repair", releases,
			"an interrupted deploy could not be undone: %s", describeFailure(repair)))
		return
	}
	d.Interrupted, d.Live = false, d.Previous
	// The doctor that ran first warned of what is now put right.
	j.Result.Checks = slices.DeleteFunc(j.Result.Checks, func(check report.Check) bool {
		return check.ID == "leftovers" && a.doctor.InterruptedApp == d.App
	})
	if repair == "yes" {
		j.AddChecks(fault.Passed("repair", "an interrupted deploy was undone first"))
	} else {
		j.AddChecks(fault.Warned("repair", releases,
			"an interrupted deploy was undone first; after that, %s", describeFailure(repair)))
	}
}

func (a *hostSwitch) explainFailure(j *engine.Job, facts evidence.Facts) error {
	d := j.Result.Deploy
	if lines := facts.All("log"); len(lines) > 0 {
		// A secret may span lines, so they are redacted together.
		d.Log = excerpt.Items(strings.Split(redact.String(strings.Join(lines, "\n")), "\n"), 20)
	}
	why, _ := facts.Get("failed")
	whyNotBack, _ := facts.Get("failed-back")
	cause := fmt.Sprintf("release %s failed: %s", d.Release, describeFailure(why))
	d.Live = d.Previous
	next := a.App.showLog(a.plan.release().settings, "app.log.1")
	switch {
	case d.Outcome == report.OutcomeRollbackFailed:
		d.Live = ""
		return fault.New(report.DeployFailed, fault.Ours("releases %s %s", a.App.Name, j.Name()),
			"%s. Going back to %s failed too: %s", cause, cmp.Or(d.Previous, "none"), describeFailure(whyNotBack))
	case d.Previous == "":
		return fault.New(report.DeployFailed, a.App.showLog(a.plan.release().settings, "app.log"),
			"%s. It was the first, so it was stopped and nothing is live", cause)
	}
	return fault.New(report.DeployFailed, next,
		"%s. Release %s is live again, and passed its check", cause, d.Previous)
}
