package engine

import (
	"context"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/store/audit"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Cleanup outlives a timeout or an interrupt, and has its own limit.
const cleanupTimeout = 60 * time.Second

// An action is what differs between the commands that reach a target.
type action struct {
	name    string
	mode    report.Mode
	params  string // for the audit log
	timeout time.Duration
	wait    time.Duration // how long to try again after a retriable error

	// classify fills in the job's probes and classes, or refuses it.
	classify func(*job) error
	// amendPlan, if not nil, adds what the target and the classes do not say.
	amendPlan func(*report.Plan)
	// permit, if not nil, decides in place of the manifest alone.
	permit func(context.Context, *job) error
	// guarded actions need a fresh doctor, and show a plan. As a dry run they
	// stop short of connecting.
	guarded bool
	// doctorFirst runs a doctor on the same connection.
	doctorFirst bool
	execute     func(context.Context, *job, lane.Conn) error
	// conclude, if not nil, runs last on every path. It gets the job's error, and
	// returns the one to report.
	conclude func(*job, error) error
}

// A job is one action on one target.
type job struct {
	*snapshot
	act     action
	spec    lane.Spec
	lane    lane.Lane
	traits  lane.Traits
	probes  []probes.Probe
	classes []capability.Class
	started time.Time
	result  report.Result

	allowed     bool                  // policy let it go ahead
	doctored    bool                  // its doctor's receipt is written
	baseline    *evidence.Baseline    // what its doctor saw
	sudoRefusal *evidence.SudoRefusal // what its doctor heard from sudo
}

// perform takes one target through every step, and audits the outcome whatever it is.
func (s *snapshot) perform(ctx context.Context, name string, act action) report.Result {
	j := &job{snapshot: s, act: act, started: time.Now(), result: report.Result{Target: name}, spec: lane.Spec{RunID: state.NewID()}}
	err := j.decide(ctx)
	if err == nil && (!act.guarded || act.mode != report.DryRun) {
		err = j.carryOut(ctx)
	}
	if err != nil && ctx.Err() != nil && !fault.Is(err, report.CleanupUnconfirmed) && !isRefusal(fault.From(err).Code) {
		err = fault.New(report.Interrupted, fault.Ours("doctor %s", name), "interrupted before it finished")
	}
	if act.conclude != nil {
		err = act.conclude(j, err)
	}
	settle(&j.result, err)
	j.result.DurationMS = time.Since(j.started).Milliseconds()
	if err := s.log.Append(j.record(string(j.result.Status))); err != nil {
		j.warnUnrecorded(err)
		settle(&j.result, nil)
	}
	sanitise(&j.result)
	return j.result
}

// decide refuses all that can be refused without connecting.
func (j *job) decide(ctx context.Context) error {
	target, err := j.target(j.result.Target)
	if err != nil {
		return err
	}
	j.spec.Target = target
	j.spec.Jumps, err = j.jumpsTo(target)
	j.result = describe(target, j.spec.Jumps)
	if err != nil {
		return err
	}
	if j.lane, err = j.laneFor(target); err != nil {
		return err
	}
	j.traits = j.lane.Enforces(target)
	if err := j.act.classify(j); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if j.ReadOnly && j.act.mode == report.Mutating {
		return fault.New(report.PolicyDenied, fault.Ours("doctor %s", target.Name), "%s would change the target, and this server is read-only", j.act.name)
	}
	if j.act.guarded {
		j.showPlan()
	}
	if j.act.permit != nil {
		err = j.act.permit(ctx, j)
	} else {
		err = refusal(target, j.act.name, target.Manifest.Permits(j.classes...))
	}
	if err == nil && j.act.guarded {
		err = j.checkBeforeConnecting()
	}
	j.allowed = err == nil
	return err
}

// carryOut writes the intent and the lease, without which nothing is created.
func (j *job) carryOut(ctx context.Context) error {
	mutates := j.act.mode == report.Mutating
	if mutates {
		if err := j.log.Append(j.record(audit.Started)); err != nil {
			return err
		}
	}
	if j.act.guarded || j.traits.Sandbox && len(j.probes) > 0 {
		target := j.spec.Target
		release, err := j.Home.Acquire(state.Lease{ID: j.spec.RunID, Target: target.Name, Backend: target.Backend, Created: time.Now().UTC()})
		if err != nil {
			return err
		}
		defer func() { release(j.result.Cleanup != report.Unconfirmed) }()
	}
	for pause, until := 500*time.Millisecond, time.Now().Add(j.act.wait); ; pause = min(2*pause, 4*time.Second) {
		before := j.result
		err := j.attempt(ctx)
		if err == nil || !fault.From(err).Retriable || !time.Now().Before(until) || j.result.Cleanup == report.Unconfirmed {
			return err
		}
		j.progress(j.result.Target, "waiting: "+err.Error())
		select {
		case <-time.After(min(pause, time.Until(until))):
			j.result = before
		case <-ctx.Done():
			return err
		}
	}
}

// attempt checks freshness against what this very connection observed.
func (j *job) attempt(ctx context.Context) (err error) {
	ctx, cancel := lane.WithBudget(ctx, j.act.timeout)
	defer cancel()
	conn, err := j.lane.Open(ctx, j.spec)
	if err != nil {
		return err
	}
	defer func() { err = j.closeConn(ctx, conn, err) }()
	identity := conn.Identity()
	j.result.Identity = &identity
	if j.act.doctorFirst {
		if err := j.saveReceipt(j.examineHealth(ctx, conn)); err != nil {
			return err
		}
	}
	if j.act.guarded {
		if err := j.checkFresh(&identity); err != nil {
			j.allowed = false
			return err
		}
	}
	return j.act.execute(ctx, j, conn)
}

func (j *job) closeConn(ctx context.Context, conn lane.Conn, failure error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := conn.Close(ctx); err != nil {
		return j.unconfirmed(failure, "the sandbox was not seen to be gone: "+err.Error())
	}
	// Whatever a probe left in a sandbox went with it.
	if j.traits.Sandbox && j.act.guarded && j.result.Cleanup != report.Unconfirmed {
		j.result.Cleanup = report.Confirmed
	}
	return failure
}

// unconfirmed records that something may be left. An earlier failure stays the cause.
func (j *job) unconfirmed(failure error, what string) error {
	next := fault.Ours("cleanup %s", j.result.Target)
	j.result.Cleanup = report.Unconfirmed
	j.result.Checks = append(j.result.Checks, fault.Warned("cleanup", next, "%s", what))
	if failure != nil {
		return failure
	}
	return fault.New(report.CleanupUnconfirmed, next, "%s", what)
}

// use adds probes to the job, with their classes and those of the lane.
func (j *job) use(ids ...string) {
	for _, id := range ids {
		probe, _ := probes.Lookup(id)
		j.probes = append(j.probes, probe)
		j.result.Probes = append(j.result.Probes, report.Probe{ID: id, SHA256: probe.SHA256()})
		j.addClasses(probe.Classes()...)
		j.addClasses(j.traits.Classes...)
	}
}

func (j *job) addClasses(classes ...capability.Class) {
	for _, class := range classes {
		if !slices.Contains(j.classes, class) {
			j.classes = append(j.classes, class)
		}
	}
}

func (j *job) record(outcome string) audit.Record {
	record := audit.Record{
		Actor: j.actor(), Target: j.result.Target, Action: j.act.name, Run: j.spec.RunID, Classes: j.classes,
		Probes: j.result.Probes, Params: j.act.params, Decision: capability.Deny, Outcome: outcome,
	}
	if j.result.Error != nil {
		record.Code = j.result.Error.Code
	}
	if j.allowed && !isIdentityFault(record.Code) {
		record.Decision = capability.Allow
	} else if record.Code == report.ApprovalRequired {
		record.Decision = capability.Ask
	}
	return record
}

func (j *job) warnUnrecorded(err error) {
	if !slices.ContainsFunc(j.result.Checks, func(check report.Check) bool { return check.ID == "record" }) {
		j.result.Checks = append(j.result.Checks, fault.Warned("record", fault.From(err).Next, "this result was not recorded: %v", err))
	}
}

// refusal turns a ruling that is not Allow into its error.
func refusal(target targets.Target, action string, ruling capability.Ruling) error {
	if ruling.Decision == capability.Allow {
		return nil
	}
	return fault.New(report.PolicyDenied, fault.Ours("set %s %s", target.Name, "manifest."+ruling.Axis+"="+ruling.Needs),
		"%s needs %s, but the manifest says %s = %s", action, ruling.Class, ruling.Axis, ruling.Value)
}
