package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// How long a host may be silent before we take the connection for lost.
const (
	uploadStall = time.Minute
	stagingTime = 5 * time.Minute  // to unpack and sync what has arrived
	restartTime = 30 * time.Second // to stop and start the app, apart from its health timeout
)

// applying carries out one host's plan.
type applying struct {
	*rollout
	fleet *fleet
	plan  plan

	culprit       string // the host whose failure held this one back
	askedToSwitch bool
	failure       error // how the switch ended, which matters more than an interrupt
}

func (a *applying) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	var isPlanned bool
	if a.plan, isPlanned = a.plans[j.Name()].(plan); !isPlanned {
		return engine.Plan{}, a.notAsPlanned(j)
	}
	j.Result.Deploy = a.plan.describe()
	d, s := j.Result.Deploy, a.plan.release().settings
	asking := &engine.Approval{
		Action:  approval.Action{Command: a.name() + " " + a.App.Name, Details: a.plan.details()},
		Confirm: a.Confirm, Again: a.again(j.Name()),
	}
	if j.Policy().Deploy.Covers(a.App.Name, j.Target().Tags) {
		asking.Standing = []capability.Class{capability.Deploy}
		if !a.plan.opensNewPort() {
			asking.Standing = append(asking.Standing, capability.PublicInbound)
		}
	}
	return engine.Plan{
		Probes: []string{"releases", "deploy"}, Classes: classesOf(s), Approval: asking, MendsService: true, WhenStale: new(a.again(j.Name())),
		Params: fmt.Sprintf("app=%s release=%s previous=%s plan=%s", d.App, d.Release, cmp.Or(d.Previous, "none"), d.Plan.SHA256),
		First:  engine.Objection{Refusal: checkManifest(j.Target(), a.App, s)},
		Amend: func(shown *report.Plan) {
			shown.Risk = "runs the release as " + j.Target().User + ", and keeps it on the target; no sudo, and no secret is sent"
		},
	}, nil
}

func (a *applying) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	keepFindings(j)
	if state.Digest(j.Result.Identity) != state.Digest(a.plan.identity) {
		return a.notAsPlanned(j)
	}
	if a.plan.isUnchanged() {
		return a.confirmUnchanged(ctx, j, session)
	}
	// From here on each step has a limit of its own.
	defer lane.Pause(ctx)()
	a.fleet.pass(j.Name(), connected, false)
	if culprit := a.fleet.await(ctx, a.fleet.names, connected, func() {}); culprit != "" {
		return a.heldBack(j.Name(), culprit)
	}
	select {
	case a.fleet.uploads <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	endUpload := sync.OnceFunc(func() { <-a.fleet.uploads })
	defer endUpload()
	if culprit := a.fleet.await(ctx, nil, connected, nil); culprit != "" {
		return a.heldBack(j.Name(), culprit)
	}

	watched, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	// The script may first have to repair an interrupted deploy.
	silence := time.AfterFunc(lane.Remaining(ctx)+a.switchTime(), func() { lose(context.DeadlineExceeded) })
	defer silence.Stop()
	seen, err := session.Converse(watched, "deploy", lane.Request{
		Input: a.input(), Grant: a.App.Grant(),
		Talk: func(talking context.Context, script lane.Dialogue) {
			isStaged := a.upload(talking, j, script, silence) && script.Await(talking, "staged")
			endUpload()
			if isStaged {
				a.switchInTurn(ctx, talking, j, script, silence)
			}
		},
	})
	a.failure = a.conclude(j, seen, err)
	return a.failure
}

func (a *applying) notAsPlanned(j *engine.Job) error {
	return fault.New(report.PolicyDenied, a.again(j.Name()), "the host or the account is not the one that the plan was made for")
}

// confirmUnchanged looks again, since a person may have taken long to approve.
func (a *applying) confirmUnchanged(ctx context.Context, j *engine.Job, session *engine.Session) error {
	now := a.plan
	var err error
	if now.host, err = inspect(ctx, j, session, a.App, ""); err != nil {
		return err
	}
	if !now.isUnchanged() {
		return a.App.explainProblem("changed", j.Name())
	}
	j.Result.Deploy.Outcome = report.OutcomeUnchanged
	return nil
}

// switchTime is enough to try the new release, and then the old one.
func (a *applying) switchTime() time.Duration {
	h := a.plan.host
	return 2*restartTime + a.plan.release().settings.patience() + h.find(h.live).settings.patience()
}

func (a *applying) input() string {
	upload := "0 none"
	if a.plan.uploads() {
		upload = fmt.Sprint(a.plan.archive.size, " ", a.plan.archive.sha256)
	}
	return strings.Join([]string{a.App.address(), a.plan.host.digest, upload, a.plan.next.String()}, " ")
}

func (a *applying) upload(ctx context.Context, j *engine.Job, script lane.Dialogue, silence *time.Timer) (sent bool) {
	if !a.plan.uploads() {
		return true
	}
	if !script.Await(ctx, "send") || script.Say("archive") != nil {
		return false
	}
	const piece = 1 << 20
	for done := int64(0); done < a.plan.archive.size; done += piece {
		silence.Reset(uploadStall)
		j.Progress(fmt.Sprintf("uploading, %d%% of %v", 100*done/a.plan.archive.size, units.Size(a.plan.archive.size)))
		if _, err := io.Copy(script, io.NewSectionReader(a.plan.archive.spool, done, piece)); err != nil {
			return false
		}
	}
	silence.Reset(stagingTime)
	if a.unsent.Add(-1) == 0 {
		a.closeArchive() // Its space is freed before the long part.
	}
	return true
}

// switchInTurn waits until every host is staged, and each one before this has been switched.
func (a *applying) switchInTurn(job, talking context.Context, j *engine.Job, script lane.Dialogue, silence *time.Timer) {
	silence.Stop()
	j.Progress("staged")
	a.fleet.pass(j.Name(), staged, false)
	keepAlive := func() { script.Say("wait") }
	a.culprit = a.fleet.await(talking, a.fleet.names, staged, keepAlive)
	if a.culprit == "" {
		a.culprit = a.fleet.await(talking, a.fleet.before(j.Name()), finished, keepAlive)
	}
	silence.Reset(a.switchTime())
	if a.culprit != "" || job.Err() != nil || talking.Err() != nil {
		script.Say("stop")
		return
	}
	j.Progress("switching")
	a.askedToSwitch = true
	script.Say("switch")
}

// conclude believes an outcome only if the host has said it, after it was asked to switch.
func (a *applying) conclude(j *engine.Job, seen lane.Examination, err error) error {
	d := j.Result.Deploy
	noteRepair(j, seen.Facts)
	said, _ := seen.Facts.Get("outcome")
	problem, stopped := seen.Facts.Get("problem")
	switch ended := report.DeployOutcome(said); {
	case a.askedToSwitch && ended == report.OutcomeDeployed:
		d.Outcome, d.Live, d.Kept = ended, d.Release, a.plan.next.ids()
		if left := seen.Facts.All("unpruned"); len(left) > 0 {
			j.AddChecks(fault.Warned("prune", fault.OnTarget("ls -l %s", a.App.Path+"/releases"), "the old release %s could not be removed", left[0]))
		}
		return nil
	case a.askedToSwitch && (ended == report.OutcomeRolledBack || ended == report.OutcomeRollbackFailed):
		d.Outcome = ended
		return a.explainFailure(j, seen.Facts)
	case a.culprit != "":
		return a.heldBack(j.Name(), a.culprit)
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

func noteRepair(j *engine.Job, facts evidence.Facts) {
	repair, repaired := facts.Get("repaired")
	if !repaired {
		return
	}
	d := j.Result.Deploy
	releases := fault.Ours("releases %s %s", d.App, j.Name())
	if repair == "link" {
		j.AddChecks(fault.Warned("repair", releases, "an interrupted deploy could not be undone: %s", describeFailure(repair)))
		return
	}
	d.Interrupted, d.Live = false, d.Previous
	// The doctor that ran first warned of what is now put right.
	j.Result.Checks = slices.DeleteFunc(j.Result.Checks, func(check report.Check) bool {
		return check.ID == "leftovers" && strings.Contains(check.Summary, "a deploy of "+d.App+" ")
	})
	if repair == "yes" {
		j.AddChecks(fault.Passed("repair", "an interrupted deploy was undone first"))
	} else {
		j.AddChecks(fault.Warned("repair", releases, "an interrupted deploy was undone first; after that, %s", describeFailure(repair)))
	}
}

func (a *applying) explainFailure(j *engine.Job, facts evidence.Facts) error {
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
		return fault.New(report.DeployFailed, a.App.showLog(a.plan.release().settings, "app.log"), "%s. It was the first, so it was stopped and nothing is live", cause)
	}
	return fault.New(report.DeployFailed, next, "%s. Release %s is live again, and passed its check", cause, d.Previous)
}

func (a *applying) Finish(j *engine.Job, err error) error {
	a.fleet.pass(j.Name(), finished, err != nil)
	if j.Result.Deploy == nil {
		j.Result.Deploy = &report.Deploy{App: a.App.Name}
	}
	d := j.Result.Deploy
	if d.Outcome == "" {
		d.Outcome = outcomeBeforeSwitch(err)
	}
	j.NoteInAudit("outcome=" + string(d.Outcome))
	if fault.Is(err, report.Interrupted) && a.failure != nil {
		return fault.New(report.Interrupted, fault.From(a.failure).Next, "interrupted: %v", a.failure)
	}
	return err
}
