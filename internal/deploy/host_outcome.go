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
	a.noteWhatIsLeft(j, seen.Facts)
	said, _ := seen.Facts.Get("outcome")
	problem, stopped := seen.Facts.Get("problem")
	switch ended := report.DeployOutcome(said); {
	case a.askedToSwitch && ended == report.OutcomeDeployed:
		d.Outcome, d.Live, d.Kept = ended, d.Release, a.plan.next.ids()
		d.Releases = a.plan.next.origins()
		if a.Rollback == nil {
			j.AddChecks(a.App.warnIfUnwatched(j)...)
		}
		return nil
	case a.askedToSwitch && (ended == report.OutcomeRolledBack || ended == report.OutcomeRollbackFailed):
		d.Outcome = ended
		return a.explainFailure(j, seen.Facts)
	case a.toldToStop:
		return nil // The caller knows why.
	case problem == "overtaken":
		d.Outcome, d.Live = report.OutcomeUnknown, ""
		return fault.New(report.DeployUnknown, fault.Ours("releases %s %s", a.App.Name, j.Name()),
			"the host stood still for so long that a deploy on another machine took over %s, so this one stopped",
			a.App.Path)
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

// noteWhatIsLeft names what a prune did not remove, and what was renamed to make way.
func (a *hostSwitch) noteWhatIsLeft(j *engine.Job, facts evidence.Facts) {
	list := func(name string) report.Next { return fault.OnTarget("ls -lAR %s", a.App.Path+"/"+name) }
	left := readDifferences(facts.All("left"))
	for _, id := range facts.All("remains") {
		j.Result.Deploy.Remains = append(j.Result.Deploy.Remains, id)
		if written := left[id].written(); len(written) > 0 {
			j.AddChecks(fault.Warned("left", list("releases/"+id),
				"releases/%s still holds %s, which no deploy put there as it is", id, nameSome(written)))
		}
	}
	for _, id := range slices.Compact(facts.All("unpruned")) {
		j.AddChecks(fault.Warned("left", list("releases/"+id), "releases/%s could not be removed", id))
	}
	for _, name := range facts.All("unshared") {
		place := "releases/" + a.plan.host.live + "/" + name
		next := fault.OnTarget("diff -rq %s %s", a.App.Path+"/"+place, a.App.Path+"/shared/"+name)
		j.AddChecks(fault.Warned("left", next, "%s holds data that is not in shared/%s; it stays there", place, name))
	}
	for _, name := range facts.All("aside") {
		j.AddChecks(fault.Warned("left", list(name), "what was in the way is kept as %s", name))
	}
}

func (a *hostSwitch) describeFailure(why string) string {
	switch {
	case why != "declared":
		return describeFailure(why)
	case a.gateErr != nil:
		return fmt.Sprintf("the declared checks could not be asked (%v)", a.gateErr)
	case len(a.broken) > 0:
		return fmt.Sprintf("the declared check %s passed before, and now: %s", a.broken[0].ID, a.broken[0].Summary)
	}
	return "the host did not hear in time that the declared checks pass"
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
	cause := fmt.Sprintf("release %s failed: %s", d.Named(d.Release), a.describeFailure(why))
	j.AddChecks(a.broken...)
	if account, noJournal := facts.Get("no-journal"); noJournal {
		next := fault.OnTarget("sudo journalctl -n 50 %s %s",
			"_UID="+account, "_SYSTEMD_USER_UNIT=spark-remote-"+a.App.Name+".service")
		j.AddChecks(fault.Warned("log", next, "the app's output is not shown, since this account can't read it: "+
			"journald keeps no journal of its own for a system account, or none on disk"))
	}
	d.Live = d.Previous
	next := a.App.showLog(a.plan.release().settings, "app.log.1")
	switch {
	case d.Outcome == report.OutcomeRollbackFailed:
		d.Live = ""
		return fault.New(report.DeployFailed, fault.Ours("releases %s %s", a.App.Name, j.Name()),
			"%s. Going back to %s failed too: %s", cause, d.Named(d.Previous), describeFailure(whyNotBack))
	case d.Previous == "":
		return fault.New(report.DeployFailed, a.App.showLog(a.plan.release().settings, "app.log"),
			"%s. It was the first, so it was stopped and nothing is live", cause)
	}
	return fault.New(report.DeployFailed, next,
		"%s. Release %s is live again, and passed its check", cause, d.Named(d.Previous))
}
