package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// CleanupTimeout limits a cleanup, which goes on after a timeout or an interrupt.
const CleanupTimeout = 60 * time.Second

// errDryRun ends the action of a change that is only planned. It is no failure.
var errDryRun = errors.New("a dry run goes no further")

// newJob reads the target. The lanes are those of the given snapshot.
func (b *batch) newJob(name string, lanes *inventory.Snapshot) *Job {
	j := &Job{
		Result: report.Result{Target: name},
		batch:  b, name: name, started: time.Now(), params: b.command.Params,
		spec: lane.Spec{RunID: state.NewID()},
	}
	resolved, err := b.resolve(name)
	j.spec.Target, j.spec.Jumps = resolved.Target, resolved.Jumps
	if resolved.Target.Name != "" {
		j.Result = inventory.Describe(resolved.Target, resolved.Jumps)
	}
	j.unreadable = err
	if err != nil {
		return j
	}
	j.lane, j.noLane = lanes.LaneFor(j.spec.Target)
	if j.noLane == nil {
		j.traits = j.lane.Enforces(j.spec.Target)
	}
	return j
}

// A Permit is proof that a plan was admitted. Only Admit makes one.
type Permit struct{ job *Job }

// Admit holds a plan against the manifest, seeks any approval, audits the intent and writes the lease.
// It refuses all that can be refused without connecting. The action must return its error, which for
// the dry run of a change is not reported.
func (j *Job) Admit(ctx context.Context, plan Plan) (*Permit, error) {
	ctx = trace.For(ctx, j.name)
	err := j.decide(ctx, plan)
	if err == nil && !j.mayExecute() {
		return nil, errDryRun
	}
	if err == nil {
		err = j.recordIntent()
	}
	if err != nil {
		j.failure = err
		return nil, err
	}
	return &Permit{j}, nil
}

// mayExecute is false for the dry run of a change.
func (j *Job) mayExecute() bool {
	return j.plan.Effect == Reads || j.batch.command.Mode == report.Mutating
}

func (j *Job) decide(ctx context.Context, plan Plan) error {
	if j.planned {
		return j.misused("have a second plan admitted")
	}
	j.planned = true
	if err := cmp.Or(j.unreadable, j.noLane); err != nil {
		return err
	}
	if err := j.completePlan(plan); err != nil {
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
	if err := j.hearObjections(ctx); err != nil {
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

// checkMode refuses a change that the command or the engine has promised not to make.
func (j *Job) checkMode() error {
	command, next := j.batch.command, fault.Ours("doctor %s", j.name)
	switch {
	case j.batch.engine.ReadOnly && command.Mode == report.Mutating:
		return fault.New(report.PolicyDenied, next,
			"%s would change the target, and this server is read-only", command.Name)
	case j.plan.Effect != Reads && command.Mode != report.Mutating && command.Mode != report.DryRun:
		return fault.New(report.PolicyDenied, next,
			"%s is read-only, but its plan would change the target", command.Name)
	}
	return nil
}

// recordIntent writes the audit record and the lease. Without them nothing is created.
func (j *Job) recordIntent() (err error) {
	if j.plan.Effect != Reads {
		if err := j.auditStep(audit.Started); err != nil {
			return err
		}
	}
	startsSandbox := j.traits.Sandbox && len(j.plan.Probes) > 0
	if j.plan.Effect == Changes || startsSandbox {
		j.releaseLease, err = j.Home().Acquire(state.Lease{
			ID: j.spec.RunID, Target: j.name, Backend: j.spec.Target.Backend, Created: time.Now().UTC(),
		})
	}
	return err
}

// Open connects, and holds freshness against what that very connection observed. The context that it
// returns has the target's time limit. Open may be called again once the session is closed.
func (p *Permit) Open(ctx context.Context) (context.Context, *Session, error) {
	j := p.job
	if j.session != nil || j.concluded {
		return ctx, nil, j.misused("open a second connection")
	}
	ctx, cancel := lane.WithBudget(trace.For(ctx, j.name), j.batch.timeout)
	trace.Step(ctx, "opening the %s backend", j.spec.Target.Backend)
	j.login = time.Now()
	j.memory = sync.OnceValue(j.readMemory)
	conn, err := j.connect(ctx)
	if err != nil {
		cancel()
		j.failure = err
		return ctx, nil, err
	}
	j.session = &Session{job: j, conn: conn, effect: j.plan.Effect, cancel: cancel}
	j.failure = j.checkConnection(ctx, conn)
	if j.failure != nil {
		return ctx, nil, j.failure
	}
	return ctx, j.session, nil
}

// Connect is Admit and then Open.
func (j *Job) Connect(ctx context.Context, plan Plan) (context.Context, *Session, error) {
	permit, err := j.Admit(ctx, plan)
	if err != nil {
		return ctx, nil, err
	}
	return permit.Open(ctx)
}

func (j *Job) connect(ctx context.Context) (lane.Conn, error) {
	if j.keeper != nil {
		isNew := j.keeper.conn == nil
		conn, err := j.keeper.open(ctx, j.lane, j.spec)
		if err == nil {
			j.loggedIn = isNew
			j.login = j.keeper.loggedIn
		}
		return conn, err
	}
	return j.lane.Open(ctx, j.spec)
}

func (j *Job) checkConnection(ctx context.Context, conn lane.Conn) error {
	identity := conn.Identity()
	j.Result.Identity = new(identity)
	if err := j.runDoctorFirst(ctx, conn); err != nil {
		return err
	}
	if j.plan.Effect != Changes {
		return nil
	}
	if err := j.checkFresh(&identity); err != nil {
		j.allowed = false
		return err
	}
	trace.Step(ctx, "the last doctor is fresh")
	return nil
}

func (j *Job) runDoctorFirst(ctx context.Context, conn lane.Conn) error {
	doctor := j.doctor
	j.doctor = nil
	if doctor == nil || (doctor.OnlyIfStale && j.checkFresh(j.Result.Identity) == nil) {
		return nil
	}
	err := doctor.Examine(ctx, &Session{job: j, conn: conn, effect: Reads})
	err = cmp.Or(doctor.Record(err), err)
	verdict := record.Receipt{
		OnlyDeclaredFailed: errors.Is(err, outcome.ErrOnlyDeclared), AccessPassed: outcome.AccessPassed(j.Result),
	}
	if err == nil || (j.plan.Freshness.accepts(verdict) && ctx.Err() == nil) {
		j.show(j.batch.engine.Observer.Examined)
		return nil // The freshness check still follows.
	}
	return err
}

// Disconnect closes the session, if there is one. It returns failure, or else that of the closing.
func (j *Job) Disconnect(ctx context.Context, failure error) error {
	session := j.session
	if session == nil {
		return failure
	}
	j.session = nil
	defer session.cancel()
	if j.keeper != nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(trace.For(ctx, j.name)), CleanupTimeout)
	defer cancel()
	if err := session.conn.Close(ctx); err != nil {
		j.failure = j.Unconfirmed(failure, "the sandbox was not seen to be gone: "+err.Error())
		return j.failure
	}
	// Whatever a probe left in a sandbox went with it.
	if j.traits.Sandbox && j.plan.Effect == Changes && j.Result.Cleanup != report.Unconfirmed {
		j.Result.Cleanup = report.Confirmed
	}
	return failure
}

// Conclude disconnects, frees the lease and returns the job's real outcome. The engine calls it after
// each action. An action calls it first if it has to record or reword that outcome.
// ctx is the one that the action was given.
func (j *Job) Conclude(ctx context.Context, err error) error {
	if errors.Is(err, errDryRun) {
		err = nil
	}
	err = cmp.Or(err, j.failure)
	if j.concluded {
		return err
	}
	j.concluded = true
	if err == nil && !j.planned {
		err = j.misused("end without a plan")
	}
	err = j.Disconnect(ctx, err)
	if j.releaseLease != nil {
		j.releaseLease(j.Result.Cleanup != report.Unconfirmed)
	}
	if err != nil && ctx.Err() != nil && !outlastsInterrupt(err) {
		err = fault.New(report.Interrupted, fault.Ours("doctor %s", j.name), "interrupted before it finished")
	}
	if j.doctor != nil && j.allowed && err != nil {
		j.doctor.Record(err) // A doctor that could not even connect has failed too.
	}
	j.failure = err
	return err
}

// outlastsInterrupt reports whether an error matters more than the interrupt that came with it.
func outlastsInterrupt(err error) bool {
	code := fault.From(err).Code
	return code == report.CleanupUnconfirmed || outcome.IsRefusal(code)
}

// End concludes the job, and audits its outcome. Only the first call counts.
func (j *Job) End(ctx context.Context, err error) {
	if j.ended {
		return
	}
	j.ended = true
	j.setOutcome(ctx, err)
	j.auditOutcome()
}

func (j *Job) setOutcome(ctx context.Context, err error) {
	outcome.SetStatus(&j.Result, j.Conclude(ctx, err))
	j.varyNext()
	trace.Step(trace.For(ctx, j.name), "finished: %s", j.Result.Status)
	j.Result.DurationMS = time.Since(j.started).Milliseconds()
}

// varyNext keeps a next command from being just the one that has failed. A lane can't know which that was.
func (j *Job) varyNext() {
	failure, command := j.Result.Error, j.batch.command
	if failure == nil || failure.Code == report.Interrupted || command.Mode == report.DryRun {
		return
	}
	if failure.Next == fault.Ours(command.Name+" %s", j.name) {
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

// misused is the error for an action that breaks the engine's rules.
func (j *Job) misused(what string) error {
	return fault.New(report.PolicyDenied, fault.Ours("version"),
		"%s tried to %s, which its plan does not allow; please report this", j.batch.command.Name, what)
}
