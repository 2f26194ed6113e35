package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/report"
)

// The pauses grow, so that the longest wait costs about 35 requests. A free plan may allow 100 an hour.
const (
	buildPatience = 20 * time.Minute
	firstPause    = 500 * time.Millisecond
	longestPause  = 45 * time.Second
	requestTime   = 30 * time.Second
	// mostMisses is how many polls in a row may fail, or find nothing.
	mostMisses = 4
)

var uploadNote = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`spark-remote \S+ [0-9a-f]+ [0-9a-f]+`) })

// patienceOf lets --timeout bound the wait for a deployment.
func patienceOf(selection engine.Selection) time.Duration {
	if selection.Timeout == 0 || selection.Timeout == engine.DefaultTimeout {
		return buildPatience
	}
	return selection.Timeout
}

// hostedApplying carries out one platform's plan. It shares applying's place in the fleet, and its Finish.
type hostedApplying struct {
	*applying
	patience time.Duration
	hosted   hostedPlan
	job      *engine.Job
	platform lane.Deployer
}

func (a *hostedApplying) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	var isPlanned bool
	if a.hosted, isPlanned = a.plans[j.Name()].(hostedPlan); !isPlanned {
		return engine.Plan{}, a.notAsPlanned(j)
	}
	d := a.hosted.describe()
	a.job, j.Result.Deploy = j, d
	asking := &engine.Approval{
		Action:  approval.Action{Command: a.name() + " " + a.App.Name, Details: a.hosted.details()},
		Confirm: a.Confirm, Again: a.again(j.Name()),
	}
	if j.Policy().Deploy.Covers(a.App.Name, j.Target().Tags) {
		asking.Standing = []capability.Class{capability.Deploy}
	}
	return engine.Plan{
		Classes: hostedClasses, Approval: asking, MendsService: true, WhenStale: new(a.again(j.Name())),
		Params: fmt.Sprintf("app=%s release=%s previous=%s plan=%s", d.App, d.Release, cmp.Or(d.Previous, "none"), d.Plan.SHA256),
		Amend: func(shown *report.Plan) {
			shown.Risk = a.hosted.service.Provider + " runs the release with the service's variables, and bills for it; no secret is sent"
		},
	}, nil
}

func (a *hostedApplying) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	keepFindings(j)
	if j.Result.Identity.Instance != a.hosted.identity.Instance {
		return a.notAsPlanned(j)
	}
	defer lane.Pause(ctx)()
	if err := a.awaitTurn(ctx); err != nil {
		return err
	}
	// A person may have taken long to approve.
	asking, cancel := context.WithTimeout(ctx, min(requestTime, a.patience))
	defer cancel()
	now := a.hosted
	var err error
	if now.service, err = readService(asking, session); err != nil {
		return err
	}
	if err := checkIdle(now.service, a.App, j.Name()); err != nil {
		return err
	}
	if now.describe().Plan.SHA256 != j.Result.Deploy.Plan.SHA256 || now.isUnchanged() != a.hosted.isUnchanged() {
		return fault.New(report.PolicyDenied, a.again(j.Name()), "the service has changed since the plan was made")
	}
	if now.isUnchanged() {
		j.Result.Deploy.Outcome = report.OutcomeUnchanged
		return nil
	}
	conn, err := session.Conn()
	if err != nil {
		return err
	}
	a.platform = conn.(lane.Deployer)
	a.failure = a.deploy(ctx, now.service)
	return a.failure
}

// awaitTurn has nothing to stage, since an upload is the switch.
func (a *hostedApplying) awaitTurn(ctx context.Context) error {
	name := a.job.Name()
	a.fleet.pass(name, staged, false)
	culprit := a.fleet.await(ctx, a.fleet.names, staged, func() {})
	if culprit == "" {
		culprit = a.fleet.await(ctx, a.fleet.before(name), finished, func() {})
	}
	if culprit != "" {
		return a.heldBack(name, culprit)
	}
	return ctx.Err()
}

func (a *hostedApplying) deploy(ctx context.Context, before lane.Service) error {
	d := a.job.Result.Deploy
	waiting, cancel := context.WithTimeout(ctx, a.patience)
	defer cancel()
	var id string
	var err error
	if a.hosted.uploads() {
		id, err = a.upload(waiting, before)
	} else {
		id, err = a.rollBack(waiting, before, a.hosted.to)
	}
	if err != nil {
		return err
	}
	d.Release = id
	ended, err := a.follow(waiting, id)
	switch {
	case err != nil:
		return a.unknown(err)
	case ended.State == lane.StateServing:
		d.Outcome, d.Live, d.Kept = report.OutcomeDeployed, id, append(d.Kept, id)
		return nil
	case ended.State != lane.StateFailed:
		return a.unknown(fmt.Errorf("its status is %q", ended.Status))
	}
	recovering, cancel := context.WithTimeout(ctx, a.patience)
	defer cancel()
	d.Log, _ = a.platform.Log(recovering, id)
	return a.goBack(recovering, ended)
}

func (a *hostedApplying) upload(ctx context.Context, before lane.Service) (string, error) {
	a.job.Progress("uploading")
	note := a.hosted.note() + " " + a.job.RunID()
	id, err := a.platform.Upload(ctx, io.NewSectionReader(a.hosted.archive.spool, 0, a.hosted.archive.size), note)
	if !errors.Is(err, lane.ErrMayHaveActed) {
		return id, err
	}
	return a.findNew(ctx, before, err, note)
}

// rollBack has to look for its deployment, since the platform's answer does not name it.
func (a *hostedApplying) rollBack(ctx context.Context, before lane.Service, to string) (string, error) {
	a.job.Progress("rolling back")
	err := a.platform.RollBack(ctx, to)
	if err != nil && !errors.Is(err, lane.ErrMayHaveActed) {
		return "", err
	}
	if err == nil {
		return a.findNew(ctx, before, errors.New("the rollback was accepted"), "")
	}
	// It may not have been carried out, so a new deployment must show where it comes from.
	return a.findNew(ctx, before, err, to, cmp.Or(uploadNote().FindString(find(before, to).Metadata), to))
}

// findNew returns the one deployment with one of the signs that has appeared since a request.
func (a *hostedApplying) findNew(ctx context.Context, before lane.Service, answer error, signs ...string) (string, error) {
	for misses, pause := 0, firstPause; misses < mostMisses && provider.Sleep(ctx, pause); misses, pause = misses+1, 2*pause {
		asking, cancel := context.WithTimeout(ctx, requestTime)
		now, _ := a.platform.Service(asking)
		cancel()
		fresh := slices.DeleteFunc(now.Deployments, func(d lane.Deployment) bool {
			return find(before, d.ID).ID != "" || !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(d.Metadata, sign) })
		})
		if len(fresh) == 1 {
			return fresh[0].ID, nil
		}
	}
	return "", a.unknown(fmt.Errorf("%v, and no one deployment is seen to be ours. It was not sent again", answer))
}

// follow returns once a deployment is no longer under way.
func (a *hostedApplying) follow(ctx context.Context, id string) (last lane.Deployment, err error) {
	misses := 0
	for pause := firstPause; provider.Sleep(ctx, pause); pause = min(2*pause, longestPause) {
		asking, cancel := context.WithTimeout(ctx, requestTime)
		now, err := a.platform.Deployment(asking, id)
		cancel()
		if err == nil {
			last = now
			a.job.Progress(now.Status)
		}
		switch {
		case err == nil && now.State == lane.StateUnderWay:
			misses = 0
		case err == nil && now.State != lane.StateUnknown:
			return now, nil
		case misses == mostMisses-1 || err != nil && !fault.From(err).Retriable:
			return now, err
		default:
			misses++
		}
	}
	return last, fmt.Errorf("the wait ended while its status was %q", last.Status)
}

func (a *hostedApplying) unknown(cause error) error {
	d := a.job.Result.Deploy
	d.Outcome, d.Live = report.OutcomeUnknown, ""
	return fault.New(report.DeployUnknown, fault.Ours("releases %s %s", a.App.Name, a.job.Name()),
		"the deployment's outcome is unknown: %v. %s may still carry it out", cause, a.hosted.service.Provider)
}

// goBack makes sure that the previous deployment serves. After a failed build it still does.
func (a *hostedApplying) goBack(ctx context.Context, failed lane.Deployment) error {
	d := a.job.Result.Deploy
	conclude := func(outcome report.DeployOutcome, live, sequel string) error {
		d.Outcome, d.Live = outcome, live
		return fault.New(report.DeployFailed, fault.Ours("releases %s %s", a.App.Name, a.job.Name()), "deployment %s is %s. %s", failed.ID, failed.Status, sequel)
	}
	if d.Previous == "" {
		return conclude(report.OutcomeRolledBack, "", "It was the first, so nothing is live")
	}
	now, err := a.platform.Service(ctx)
	if err != nil {
		return a.unknown(fmt.Errorf("it is %s, and then %w", failed.Status, err))
	}
	if now.Live != failed.ID && find(now, now.Live).State == lane.StateServing {
		return conclude(report.OutcomeRolledBack, now.Live, "Deployment "+now.Live+" still serves")
	}
	if !find(now, d.Previous).CanRollBack {
		return conclude(report.OutcomeRollbackFailed, "", "Nothing serves, and there is no way back to "+d.Previous)
	}
	var back lane.Deployment
	id, err := a.rollBack(ctx, now, d.Previous)
	if err == nil {
		back, err = a.follow(ctx, id)
	}
	if err != nil || back.State != lane.StateServing {
		return conclude(report.OutcomeRollbackFailed, "", fmt.Sprintf("Going back to %s failed too: %v", d.Previous, cmp.Or(err, errors.New(back.Status))))
	}
	return conclude(report.OutcomeRolledBack, id, fmt.Sprintf("%s serves again, with its variables, as %s", d.Previous, id))
}
