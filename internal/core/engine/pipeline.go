package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// CleanupTimeout limits a cleanup, which goes on after a timeout or an interrupt.
const CleanupTimeout = 60 * time.Second

func (b *batch) newJob(name string) *Job {
	return &Job{
		Result: report.Result{Target: name},
		lanes:  b.config,
		batch:  b, name: name, started: time.Now(), params: b.command.Params,
		spec: lane.Spec{RunID: state.NewID()},
	}
}

// perform takes one target through every step, and audits the outcome whatever it is.
func (b *batch) perform(ctx context.Context, name string) report.Result {
	j := b.newJob(name)
	j.run(ctx)
	j.auditOutcome()
	return outcome.Finish(j.Result, nil)
}

func (j *Job) run(ctx context.Context) {
	b, name := j.batch, j.name
	ctx = trace.For(ctx, name)
	j.action = b.command.New()
	if b.command.Doctor != nil {
		j.doctor = b.command.Doctor()
	}
	err := j.decide(ctx)
	if err == nil && j.mayExecute() {
		err = j.carryOut(ctx)
	}
	if err != nil && ctx.Err() != nil && !outlastsInterrupt(err) {
		err = fault.New(report.Interrupted, fault.Ours("doctor %s", name), "interrupted before it finished")
	}
	if j.doctor != nil && j.allowed && err != nil {
		j.doctor.Finish(j, err) // A doctor that could not even connect has failed too.
	}
	err = cmp.Or(j.action.Finish(j, err), err)
	outcome.SetStatus(&j.Result, err)
	j.varyNext()
	trace.Step(ctx, "finished: %s", j.Result.Status)
	j.Result.DurationMS = time.Since(j.started).Milliseconds()
}

// varyNext keeps a next command from being just the one that has failed. A lane can't know which that was.
func (j *Job) varyNext() {
	failure, command := j.Result.Error, j.batch.command
	if failure == nil || failure.Code == report.Interrupted || command.Mode == report.DryRun || failure.Next != fault.Ours(command.Name+" %s", j.name) {
		return
	}
	if command.Name == "doctor" && failure.Retriable && command.Wait == 0 {
		failure.Next.Command += " --wait 2m"
	} else {
		failure.Next.Command += " -v"
	}
}

func (j *Job) auditOutcome() {
	if err := j.auditStep(string(j.Result.Status)); err != nil {
		j.WarnUnrecorded(err)
	}
	// A warning that the result was not recorded comes after the action's own verdict.
	if j.batch.command.Strict && j.Result.Error == nil {
		outcome.SetStatus(&j.Result, outcome.CheckFailure(j.Result, report.Warn))
	}
}

// outlastsInterrupt reports whether an error matters more than the interrupt that came with it.
func outlastsInterrupt(err error) bool {
	code := fault.From(err).Code
	return code == report.CleanupUnconfirmed || outcome.IsRefusal(code)
}

// mayExecute is false for the dry run of a change.
func (j *Job) mayExecute() bool {
	return j.plan.Effect == Reads || j.batch.command.Mode == report.Mutating
}

// decide refuses all that can be refused without connecting.
func (j *Job) decide(ctx context.Context) error {
	if err := j.loadTarget(); err != nil {
		return err
	}
	var err error
	j.lane, err = j.lanes.LaneFor(j.spec.Target)
	if err != nil {
		return err
	}
	j.traits = j.lane.Enforces(j.spec.Target)
	if err := j.makePlan(ctx); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := j.checkMode(); err != nil {
		return err
	}
	if j.plan.Effect == Changes {
		j.showPlan()
	}
	if err := j.permit(ctx); err != nil {
		return err
	}
	if j.plan.Effect == Changes {
		if err := j.checkBeforeConnecting(); err != nil {
			return err
		}
	}
	j.allowed = true
	trace.Step(ctx, "policy allows %s: %v", j.plan.Subject, j.plan.Classes)
	return nil
}

func (j *Job) loadTarget() error {
	resolved, err := j.batch.resolve(j.name)
	j.spec.Target = resolved.Target
	j.spec.Jumps = resolved.Jumps
	if resolved.Target.Name != "" {
		j.Result = inventory.Describe(resolved.Target, resolved.Jumps)
	}
	return err
}

// checkMode refuses a change that the command or the engine has promised not to make.
func (j *Job) checkMode() error {
	command, next := j.batch.command, fault.Ours("doctor %s", j.name)
	switch {
	case j.batch.engine.ReadOnly && command.Mode == report.Mutating:
		return fault.New(report.PolicyDenied, next, "%s would change the target, and this server is read-only", command.Name)
	case j.plan.Effect != Reads && command.Mode != report.Mutating && command.Mode != report.DryRun:
		return fault.New(report.PolicyDenied, next, "%s is read-only, but its plan would change the target", command.Name)
	}
	return nil
}

// carryOut writes the intent and the lease first. Without them nothing is created.
func (j *Job) carryOut(ctx context.Context) error {
	if j.plan.Effect != Reads {
		if err := j.auditStep(audit.Started); err != nil {
			return err
		}
	}
	startsSandbox := j.traits.Sandbox && len(j.plan.Probes) > 0
	if j.plan.Effect == Changes || startsSandbox {
		lease := state.Lease{ID: j.spec.RunID, Target: j.name, Backend: j.spec.Target.Backend, Created: time.Now().UTC()}
		release, err := j.Home().Acquire(lease)
		if err != nil {
			return err
		}
		defer func() { release(j.Result.Cleanup != report.Unconfirmed) }()
	}
	return j.attemptUntil(ctx, time.Now().Add(j.batch.command.Wait))
}

// attemptUntil tries again after a retriable error, with a growing pause.
func (j *Job) attemptUntil(ctx context.Context, deadline time.Time) error {
	for pause := 500 * time.Millisecond; ; pause = min(2*pause, 4*time.Second) {
		before := j.Result
		err := j.attempt(ctx)
		if err == nil || !fault.From(err).Retriable {
			return err
		}
		if !time.Now().Before(deadline) || j.Result.Cleanup == report.Unconfirmed {
			return err
		}
		j.Progress("waiting: " + err.Error())
		trace.Step(ctx, "will try again: %v", err)
		select {
		case <-time.After(min(pause, time.Until(deadline))):
			j.Result = before
		case <-ctx.Done():
			return err
		}
	}
}

// attempt opens one connection. Freshness is checked against what that very connection observed.
func (j *Job) attempt(ctx context.Context) (err error) {
	ctx, cancel := lane.WithBudget(ctx, j.batch.timeout)
	defer cancel()
	trace.Step(ctx, "opening the %s lane", j.spec.Target.Backend)
	conn, err := j.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = j.closeConn(ctx, conn, err) }()
	identity := conn.Identity()
	j.Result.Identity = new(identity)
	if err := j.runDoctorFirst(ctx, conn); err != nil {
		return err
	}
	if j.plan.Effect == Changes {
		if err := j.checkFresh(&identity); err != nil {
			j.allowed = false
			return err
		}
		trace.Step(ctx, "the last doctor is fresh")
	}
	return j.action.Execute(ctx, j, &Session{job: j, conn: conn, effect: j.plan.Effect})
}

func (j *Job) open(ctx context.Context) (lane.Conn, error) {
	if j.keeper != nil {
		return j.keeper.open(ctx, j.lane, j.spec)
	}
	return j.lane.Open(ctx, j.spec)
}

func (j *Job) runDoctorFirst(ctx context.Context, conn lane.Conn) error {
	doctor := j.doctor
	if doctor == nil {
		return nil
	}
	j.doctor = nil
	if j.batch.command.DoctorIfStale && j.checkFresh(j.Result.Identity) == nil {
		return nil
	}
	err := doctor.Execute(ctx, j, &Session{job: j, conn: conn, effect: Reads})
	err = cmp.Or(doctor.Finish(j, err), err)
	if j.plan.MendsService && outcome.OnlyDeclaredFailed(err) {
		return nil // The freshness check still follows.
	}
	return err
}

func (j *Job) closeConn(ctx context.Context, conn lane.Conn, failure error) error {
	if j.keeper != nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
	defer cancel()
	if err := conn.Close(ctx); err != nil {
		return j.Unconfirmed(failure, "the sandbox was not seen to be gone: "+err.Error())
	}
	// Whatever a probe left in a sandbox went with it.
	if j.traits.Sandbox && j.plan.Effect == Changes && j.Result.Cleanup != report.Unconfirmed {
		j.Result.Cleanup = report.Confirmed
	}
	return failure
}
