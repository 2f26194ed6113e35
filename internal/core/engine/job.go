package engine

import (
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Job is one action on one target. Its exported part is all that an action can
// reach. None of that changes what the pipeline decides.
type Job struct {
	// Result is the action's to fill in. The engine gives it its status, and sanitises it.
	Result report.Result

	batch   *batch
	name    string
	started time.Time
	spec    lane.Spec
	lane    lane.Lane
	traits  lane.Traits
	keeper  *keeper // nil unless the connection outlives the job
	// Admit reports these, so that an action has one path for every refusal.
	unreadable, noLane error

	plan   Plan    // with the doctor's probes and every class added
	doctor *Doctor // nil unless one is still to run first
	params string

	allowed bool            // policy let the job go ahead
	grant   *approval.Grant // a signature that is not spent yet
	request string          // the request that was left for an approver

	login  time.Time              // when the latest login began
	memory func() evidence.Memory // what the last doctor left
	// superseded says that a doctor with a later login was recorded first, and disagrees.
	superseded bool
	loggedIn   bool // on a connection that is kept

	releaseLease func(gone bool)
	session      *Session // nil unless it is connected
	failure      error    // of the engine's own last step, which no action can hide

	planned, concluded, ended bool
}

// Name is the target's name. It is known even if the target's file can't be read.
func (j *Job) Name() string { return j.name }

// RunID names whatever the job creates.
func (j *Job) RunID() string { return j.spec.RunID }

// Started is when the job began.
func (j *Job) Started() time.Time { return j.started }

// KeepsLogin reports whether the job's connection serves many rounds.
func (j *Job) KeepsLogin() bool { return j.keeper != nil && j.keeper.conn != nil }

// IsFirstRoundOfLogin reports whether this very job made such a connection.
func (j *Job) IsFirstRoundOfLogin() bool { return j.KeepsLogin() && j.loggedIn }

// Target is the definition that the job works with.
func (j *Job) Target() targets.Target { return j.spec.Target }

// Traits describe the target's lane.
func (j *Job) Traits() lane.Traits { return j.traits }

// Home is where the job keeps its state.
func (j *Job) Home() state.Home { return j.batch.engine.Home }

// Policy is policy.toml, as it was when the command began.
func (j *Job) Policy() policy.Policy { return j.batch.policy }

// Allowed reports whether policy let the job go ahead.
func (j *Job) Allowed() bool { return j.allowed }

// Request is the id of the request that was left for an approver, if one was.
func (j *Job) Request() string { return j.request }

// DeadLeases are the leases that no process held when the command first asked.
func (j *Job) DeadLeases() []state.Lease { return j.batch.deadLeases() }

// Remains finds what guarded runs have left on this machine.
func (j *Job) Remains() lane.Remains { return lane.RemainsOf(j.batch.engine.Lanes) }

// SeesTarget reports whether the caller may know of another target, and its file is sound.
func (j *Job) SeesTarget(name string) bool {
	_, err := j.batch.config.Named(name)
	return err == nil
}

// SharedPin returns a warning if the target shares its pins with one that has another route.
func (j *Job) SharedPin() (warning report.Check, shared bool) {
	return j.batch.config.SharedPin(j.spec.Target)
}

// IsRemoved reports whether no target has that name any more.
func (j *Job) IsRemoved(name string) bool { return !j.batch.config.HasFile(name) }

// Progress says what a slow step is doing.
func (j *Job) Progress(doing string) { j.batch.config.Progress(j.name, doing) }

// AddChecks adds findings to the result.
func (j *Job) AddChecks(checks ...report.Check) {
	j.Result.Checks = append(j.Result.Checks, checks...)
}

// Unconfirmed records that something may be left behind. It returns failure if
// that is not nil, so that an earlier failure stays the cause.
func (j *Job) Unconfirmed(failure error, what string) error {
	next := fault.Ours("cleanup %s", j.name)
	j.Result.Cleanup = report.Unconfirmed
	j.AddChecks(fault.Warned("cleanup", next, "%s", what))
	if failure != nil {
		return failure
	}
	return fault.New(report.CleanupUnconfirmed, next, "%s", what)
}

// WarnUnrecorded says, once, that the result could not be stored.
func (j *Job) WarnUnrecorded(err error) {
	isRecord := func(check report.Check) bool { return check.ID == "record" }
	if !slices.ContainsFunc(j.Result.Checks, isRecord) {
		j.AddChecks(fault.Warned("record", fault.From(err).Next, "this result was not recorded: %v", err))
	}
}

// NoteInAudit puts a word before the parameters of the job's outcome.
func (j *Job) NoteInAudit(word string) { j.params = word + " " + j.params }

// Audit appends a record under this job's actor, target and run.
func (j *Job) Audit(record audit.Record) error {
	record.Actor = audit.Actor(j.batch.engine.Caller)
	record.Target = j.name
	record.Run = j.spec.RunID
	return j.batch.engine.log.Append(record)
}

// auditStep records the job's intent, or its outcome.
func (j *Job) auditStep(step string) error {
	record := audit.Record{
		Action: j.batch.command.Name, Classes: j.plan.Classes, Probes: j.Result.Probes,
		Params: j.params, Decision: capability.Deny, Outcome: step,
	}
	if j.Result.Error != nil {
		record.Code = j.Result.Error.Code
	}
	switch {
	case j.allowed && !outcome.IsIdentityFault(record.Code):
		record.Decision = capability.Allow
	case record.Code == report.ApprovalRequired:
		record.Decision = capability.Ask
	}
	return j.Audit(record)
}

// show gives an observer, if there is one, the result so far.
func (j *Job) show(observer func(report.Result)) {
	if observer != nil {
		shown := j.Result
		outcome.Sanitise(&shown)
		observer(shown)
	}
}
