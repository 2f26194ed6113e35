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

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

// The pauses grow, so that the longest wait costs about 35 requests. A free plan may allow 100 an hour.
const (
	buildTimeout = 20 * time.Minute
	firstPause   = 500 * time.Millisecond
	longestPause = 45 * time.Second
	requestTime  = 30 * time.Second
	// mostMisses is how many polls in a row may fail, or find nothing.
	mostMisses = 4
)

var uploadNote = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`spark-remote \S+ [0-9a-f]+ [0-9a-f]+`)
})

// buildTimeoutOf lets --timeout bound the wait for a deployment.
func buildTimeoutOf(selection engine.Selection) time.Duration {
	if selection.Timeout == 0 || selection.Timeout == engine.DefaultTimeout {
		return buildTimeout
	}
	return selection.Timeout
}

// A platformSwitch carries out one platform's plan.
type platformSwitch struct {
	*step
	hosted   platformPlan
	timeout  time.Duration
	platform lane.Deployer
}

// readAgain returns the service, unless it has changed since the plan. A person may have taken long to approve.
func (a *platformSwitch) readAgain(ctx context.Context) (lane.Service, error) {
	ctx, cancel := context.WithTimeout(ctx, min(requestTime, a.timeout))
	defer cancel()
	service, err := readService(ctx, a.session)
	if err := cmp.Or(err, checkIdle(service, a.App, a.job.Name())); err != nil {
		return service, err
	}
	now := a.hosted
	now.service = service
	if now.hash() != a.plan.terms.SHA256 || now.isUnchanged() != a.plan.unchanged {
		return service, fault.New(report.PolicyDenied, a.again(a.job.Name()),
			"the service has changed since the plan was made")
	}
	return service, nil
}

func (a *platformSwitch) confirmUnchanged(ctx context.Context) error {
	_, err := a.readAgain(ctx)
	return err
}

// There is nothing to stage or to stop, since an upload is the switch.
func (*platformSwitch) stage(context.Context) error { return nil }
func (*platformSwitch) isLost() bool                { return false }
func (*platformSwitch) stop()                       {}

func (a *platformSwitch) switchOver(ctx context.Context) error {
	service, err := a.readAgain(ctx)
	if err != nil {
		return err
	}
	conn, err := a.session.Conn()
	if err != nil {
		return err
	}
	a.platform = conn.(lane.Deployer)
	return a.deploy(ctx, service)
}

func (a *platformSwitch) deploy(ctx context.Context, before lane.Service) error {
	d := a.job.Result.Deploy
	waiting, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	var id string
	var err error
	if a.hosted.uploads {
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
	case ended.State == lane.StateSkipped:
		return a.skipped(ended)
	case ended.State != lane.StateFailed:
		return a.unknown(fmt.Errorf("its status is %q", ended.Status))
	}
	recovering, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	d.Log, _ = a.platform.Log(recovering, id)
	return a.goBack(recovering, ended)
}

func (a *platformSwitch) upload(ctx context.Context, before lane.Service) (string, error) {
	a.job.Progress("uploading")
	note := a.hosted.note() + " " + a.job.RunID()
	id, err := a.platform.Upload(ctx, io.NewSectionReader(a.hosted.archive.spool, 0, a.hosted.archive.size), note)
	if !errors.Is(err, lane.ErrMayHaveActed) {
		return id, err
	}
	return a.findNew(ctx, before, err, note)
}

// rollBack has to look for its deployment, since the platform's answer does not name it.
func (a *platformSwitch) rollBack(ctx context.Context, before lane.Service, to string) (string, error) {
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
func (a *platformSwitch) findNew(
	ctx context.Context, before lane.Service, answer error, signs ...string,
) (string, error) {
	for misses, pause := 0, firstPause; misses < mostMisses &&
		provider.Sleep(ctx, pause); misses, pause = misses+1, 2*pause {
		asking, cancel := context.WithTimeout(ctx, requestTime)
		now, _ := a.platform.Service(asking)
		cancel()
		fresh := slices.DeleteFunc(now.Deployments, func(d lane.Deployment) bool {
			hasSign := func(sign string) bool { return strings.Contains(d.Metadata, sign) }
			return find(before, d.ID).ID != "" || !slices.ContainsFunc(signs, hasSign)
		})
		if len(fresh) == 1 {
			return fresh[0].ID, nil
		}
	}
	return "", a.unknown(fmt.Errorf("%v, and no one deployment is seen to be ours. It was not sent again", answer))
}

// follow returns once a deployment is no longer under way.
func (a *platformSwitch) follow(ctx context.Context, id string) (last lane.Deployment, err error) {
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
		case misses == mostMisses-1 || (err != nil && !fault.From(err).Retriable):
			return now, err
		default:
			misses++
		}
	}
	return last, fmt.Errorf("the wait ended while its status was %q", last.Status)
}

func (a *platformSwitch) unknown(cause error) error {
	d := a.job.Result.Deploy
	d.Outcome, d.Live = report.OutcomeUnknown, ""
	return fault.New(report.DeployUnknown, fault.Ours("releases %s %s", a.App.Name, a.job.Name()),
		"the deployment's outcome is unknown: %v. %s may still carry it out", cause, a.hosted.service.Provider)
}

// skipped is final: the provider will not build that deployment.
func (a *platformSwitch) skipped(ended lane.Deployment) error {
	d := a.job.Result.Deploy
	d.Outcome = report.OutcomeNotStarted
	sequel := "Nothing is live"
	if d.Live != "" {
		sequel = "Deployment " + d.Live + " still serves"
	}
	return fault.New(report.DeployNotStarted, fault.Ours("releases %s %s", a.App.Name, a.job.Name()),
		"deployment %s is %s. %s", ended.ID, ended.Status, sequel)
}

// goBack makes sure that the previous deployment serves. After a failed build it still does.
func (a *platformSwitch) goBack(ctx context.Context, failed lane.Deployment) error {
	d := a.job.Result.Deploy
	conclude := func(outcome report.DeployOutcome, live, sequel string) error {
		d.Outcome, d.Live = outcome, live
		return fault.New(report.DeployFailed, fault.Ours("releases %s %s", a.App.Name, a.job.Name()),
			"deployment %s is %s. %s", failed.ID, failed.Status, sequel)
	}
	if d.Previous == "" {
		return conclude(report.OutcomeRolledBack, "", "It was the first, so nothing is live")
	}
	now, err := a.platform.Service(ctx)
	if err != nil {
		return a.unknown(fmt.Errorf("it is %s, and then %w", failed.Status, err))
	}
	if live := find(now, now.Live); live.ID != failed.ID && (live.State == lane.StateServing || live.PartlyServes) {
		return conclude(report.OutcomeRolledBack, now.Live, "Deployment "+now.Live+" still serves")
	}
	if find(now, d.Previous).ID == "" {
		// Newer records have pushed it off the list.
		previous, err := a.platform.Deployment(ctx, d.Previous)
		if err != nil {
			return conclude(report.OutcomeRollbackFailed, "", fmt.Sprintf("%s could not be read: %v", d.Previous, err))
		}
		now.Deployments = append(now.Deployments, previous)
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
		sequel := fmt.Sprintf("Going back to %s failed too: %v", d.Previous, cmp.Or(err, errors.New(back.Status)))
		return conclude(report.OutcomeRollbackFailed, "", sequel)
	}
	return conclude(report.OutcomeRolledBack, id,
		fmt.Sprintf("%s serves again, with its variables, as %s", d.Previous, id))
}
