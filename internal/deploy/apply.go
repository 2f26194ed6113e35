package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// mostUploads is how many hosts are sent the release at once.
const mostUploads = 8

// A switcher carries out one target's plan. Its context is that of the session.
type switcher interface {
	// confirmUnchanged looks again at a target that needs no switch, since a person may have taken long to approve.
	confirmUnchanged(context.Context) error
	// stage does all that comes before the switch. After a success, switchOver or stop must follow.
	stage(context.Context) error
	// isLost reports whether a staged release can no longer be switched to. Then switchOver only says why.
	isLost() bool
	switchOver(context.Context) error
	// stop gives up a staged release.
	stop()
}

// A step is one target's part in a rollout.
type step struct {
	*rollout
	job    *engine.Job
	plan   *plan
	doctor *check.Examination

	// These are set by open.
	ctx      context.Context
	session  *engine.Session
	switcher switcher

	gate check.Gate // is empty unless a declared check passed before the release was staged

	switchErr error // how the switch ended, which matters more than an interrupt
}

// A fleet is the targets that are still to be switched.
type fleet struct {
	mu      sync.Mutex // guards culprit
	culprit string     // the first target that failed
	steps   []*step
}

// apply changes no target until all are ready for it. A deploy stops at the first that fails.
func (r *rollout) apply(ctx context.Context, e *engine.Engine, jobs []*engine.Job) {
	f := &fleet{}
	for _, j := range jobs {
		f.steps = append(f.steps, &step{rollout: r, job: j, plan: r.plans[j.Name()], doctor: check.NewExamination(j)})
	}
	f.advance(ctx, len(jobs), func(s *step) (done bool, err error) {
		return s.plan.unchanged, s.open(ctx)
	})
	r.withGates(ctx, e, f, func() { r.stageAndSwitch(ctx, f) })
}

func (r *rollout) stageAndSwitch(ctx context.Context, f *fleet) {
	f.advance(ctx, min(cmp.Or(r.selection.Parallel, mostUploads), mostUploads), func(s *step) (done bool, err error) {
		if err := f.reasonToStop(ctx, s); err != nil {
			return true, err
		}
		return false, s.switcher.stage(s.ctx)
	})
	f.advance(ctx, 1, func(s *step) (done bool, err error) {
		f.blameAnyLost()
		if err := f.reasonToStop(ctx, s); err != nil && !s.switcher.isLost() {
			s.switcher.stop()
			return true, err
		}
		s.switchErr = s.switcher.switchOver(s.ctx)
		return true, s.switchErr
	})
}

// advance does one phase on each target in order, at most parallel at once. It ends those that fail or are done.
func (f *fleet) advance(ctx context.Context, parallel int, phase func(*step) (done bool, err error)) {
	var workers errgroup.Group
	workers.SetLimit(parallel)
	for i, s := range f.steps {
		workers.Go(func() error {
			done, err := phase(s)
			if !done && err == nil {
				return nil
			}
			f.steps[i] = nil
			if err := s.end(ctx, err); err != nil && (s.Rollback == nil || errors.Is(err, errOneFolder)) {
				f.blame(s)
			}
			return nil
		})
	}
	workers.Wait()
	f.steps = slices.DeleteFunc(f.steps, func(s *step) bool { return s == nil })
}

// blameAnyLost stops the rollout if a target that waits for its turn has failed meanwhile.
func (f *fleet) blameAnyLost() {
	for _, s := range f.steps {
		if s != nil && s.Rollback == nil && s.switcher.isLost() {
			f.blame(s)
		}
	}
}

func (f *fleet) blame(s *step) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.culprit = cmp.Or(f.culprit, s.job.Name())
}

// reasonToStop is nil while the rollout goes on.
func (f *fleet) reasonToStop(ctx context.Context, s *step) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.culprit != "" {
		return s.heldBack(s.job.Name(), f.culprit)
	}
	return ctx.Err()
}

func (s *step) enginePlan() engine.Plan {
	j, p := s.job, s.plan
	options := s.Options
	if s.Rollback != nil && p.onHost != nil {
		// Alone, this host might pick another release than the fleet has.
		options.Rollback = &Rollback{To: p.found.Release}
	}
	again := options.again(j.Name())
	change := p.change
	change.Params = fmt.Sprintf("app=%s release=%s previous=%s plan=%s",
		s.App.Name, p.found.Release, cmp.Or(p.found.Previous, "none"), p.terms.SHA256)
	change.Risk.Text = p.risk
	change.Freshness = s.freshness()
	change.Freshness.WhenStale = &again
	if s.Rollback != nil && p.onHost != nil {
		change = check.WithGate(change, j)
	}
	if s.Doctor {
		change.Freshness.Doctor = s.doctor.First()
	}
	change.Approval = &engine.Approval{
		Action:  approval.Action{Command: s.name() + " " + s.App.Name, Details: p.details()},
		Confirm: s.Confirm, Again: again,
	}
	if j.Policy().Deploy.Covers(s.App.Name, j.Target().Tags) {
		change.Approval.Preapproved = []capability.Class{capability.Deploy}
		if !p.opensNewPort {
			change.Approval.Preapproved = append(change.Approval.Preapproved, capability.PublicInbound)
		}
	}
	return change
}

// open connects to the very target that the plan was made for.
func (s *step) open(ctx context.Context) (err error) {
	j := s.job
	j.Result.Deploy = s.plan.describe()
	change := s.enginePlan()
	// The target's file is read anew, so its manifest may have changed since the plan.
	change.First.Refusal = s.plan.checkManifest(j.Target())
	s.ctx, s.session, err = j.Connect(ctx, change)
	if err != nil {
		return err
	}
	keepFindings(j)
	if err := s.checkIdentity(j); err != nil {
		return err
	}
	s.switcher = s.plan.begin(s)
	if !s.plan.unchanged {
		lane.Pause(s.ctx) // From here on each step has a limit of its own.
		return nil
	}
	if err := s.switcher.confirmUnchanged(s.ctx); err != nil {
		return err
	}
	j.Result.Deploy.Outcome = report.OutcomeUnchanged
	return nil
}

func (s *step) checkIdentity(j *engine.Job) error {
	if state.Digest(j.Result.Identity) == state.Digest(s.plan.identity) {
		return nil
	}
	return fault.New(report.PolicyDenied, s.again(j.Name()),
		"the host or the account is not the one that the plan was made for")
}

// end closes the target's job, and returns its outcome.
func (s *step) end(ctx context.Context, err error) error {
	j, d := s.job, s.job.Result.Deploy
	err = j.Conclude(ctx, err)
	if d.Outcome == "" {
		d.Outcome = outcomeBeforeSwitch(err)
	}
	s.recordSwitch()
	j.NoteInAudit("outcome=" + string(d.Outcome))
	if fault.Is(err, report.Interrupted) && s.switchErr != nil {
		err = fault.New(report.Interrupted, fault.From(s.switchErr).Next, "interrupted: %v", s.switchErr)
	}
	j.End(ctx, err)
	return err
}
