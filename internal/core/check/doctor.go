// Package check holds the actions that examine a target with the catalogue's
// probes: doctor, smoke, probe and cleanup.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// DoctorOptions tune a doctor.
type DoctorOptions struct {
	Strict  bool          // warnings fail
	Wait    time.Duration // how long to poll a machine or a service that is still starting
	Repeats bool          // it is one round of a watch
}

// Doctor examines a target and changes nothing on it.
func Doctor(options DoctorOptions) engine.Command {
	return engine.Command{
		Name: "doctor", Mode: report.ReadOnly, Strict: options.Strict,
		Params: fmt.Sprintf("strict=%t wait=%v", options.Strict, options.Wait),
		Action: func(ctx context.Context, j *engine.Job) error {
			d := &Examination{options: options, job: j}
			permit, err := j.Admit(ctx, d.plan())
			if err == nil {
				err = d.examineUntilReady(ctx, permit)
			}
			return d.suggestWaiting(d.record(j.Conclude(ctx, err)))
		},
	}
}

// An Examination is one doctor of one target.
type Examination struct {
	options DoctorOptions
	job     *engine.Job
	memory  *evidence.Memory // nil until the probe has answered
	// InterruptedApp is the app whose interrupted deploy the leftovers check warns of, if any.
	InterruptedApp string
}

// NewExamination prepares a doctor that is part of another action.
func NewExamination(j *engine.Job) *Examination { return &Examination{job: j} }

// First returns the doctor for a plan's Freshness.
func (d *Examination) First() *engine.Doctor {
	return &engine.Doctor{Plan: d.plan(), Examine: d.examine, Record: d.record}
}

func (d *Examination) plan() engine.Plan {
	plan := engine.Plan{
		Effect: engine.Reads, Probes: d.job.Traits().Doctor, Classes: []capability.Class{capability.ReadOnly},
	}
	if doctorAsksDeclared(d.job) {
		plan = withDeclared(plan, d.job)
	}
	if d.options.Repeats && backend.IsHost(d.job.Target().Backend) {
		plan = withSnapshot(plan, d.job)
	}
	return plan
}

// examineUntilReady tries again after a retriable error, with a growing pause, until the wait is over.
func (d *Examination) examineUntilReady(ctx context.Context, permit *engine.Permit) error {
	j, deadline := d.job, time.Now().Add(d.options.Wait)
	for pause := 500 * time.Millisecond; ; pause = min(2*pause, 4*time.Second) {
		before := j.Result
		limited, session, err := permit.Open(ctx)
		if err == nil {
			err = d.examine(limited, session)
		}
		if j.IsFirstRoundOfLogin() && (err == nil || fault.Is(err, report.CheckFailed)) {
			keepSnapshot(limited, j, session)
		}
		err = j.Disconnect(ctx, err)
		if err == nil || !fault.From(err).Retriable {
			return err
		}
		if !time.Now().Before(deadline) || j.Result.Cleanup == report.Unconfirmed {
			return err
		}
		if errors.Is(err, outcome.ErrOnlyDeclared) {
			// The next attempt reads this record, and so does not ask sudo again.
			d.record(err)
		}
		j.Progress("waiting: " + err.Error())
		trace.Step(limited, "will try again: %v", err)
		select {
		case <-time.After(min(pause, time.Until(deadline))):
			j.Result = before
		case <-ctx.Done():
			return err
		}
	}
}

// suggestWaiting keeps the next command from being the very doctor that has failed.
func (d *Examination) suggestWaiting(err error) error {
	failure := fault.From(err)
	if err == nil || d.options.Wait > 0 || !failure.Retriable || failure.Code == report.Interrupted {
		return err
	}
	if failure.Next == fault.Ours("doctor %s", d.job.Name()) {
		failure.Next.Command += " --wait 2m"
	}
	return failure
}

func (d *Examination) examine(ctx context.Context, session *engine.Session) error {
	j := d.job
	j.AddChecks(session.Checks()...)
	var forbidden map[string]bool
	if inspector, ok := session.Inspector(); ok {
		forbidden = inspect(ctx, j, inspector)
	}
	err := d.gather(ctx, session)
	// The checks that came before an error are shown too.
	applyWaivers(j)
	if err != nil {
		return err
	}
	j.AddChecks(declared.IdleWaivers(j.Name(), j.Target().Waivers)...)
	d.explainDrift()
	return unlessForbidden(verdictOf(j.Result, d.options.Strict), j.Result.Checks, forbidden)
}

// explainDrift says whether this doctor accepts the changes that it warns of.
func (d *Examination) explainDrift() {
	j := d.job
	at := slices.IndexFunc(j.Result.Checks, func(c report.Check) bool { return c.ID == "drift" })
	if at < 0 || j.Result.Checks[at].Status != report.Warn {
		return
	}
	switch drift := &j.Result.Checks[at]; {
	case d.options.Strict:
		drift.Summary += "; to accept this, pass a doctor without --strict"
		drift.Or = new(fault.Ours("doctor %s", j.Name()))
	case verdictOf(j.Result, false) != nil:
		drift.Summary += "; this is reported until a person's doctor passes"
	default:
		drift.Summary += "; this is reported once and is then the baseline, unless an agent ran the doctor"
	}
}

func (d *Examination) gather(ctx context.Context, session *engine.Session) error {
	j := d.job
	if err := d.runProbes(ctx, j, session); err != nil {
		return err
	}
	keepIDsApart(j)
	if platform, ok := session.Platform(); ok {
		checks, err := platform.Survey(ctx)
		j.AddChecks(checks...)
		if err != nil {
			return err
		}
	}
	if sweeper, ok := session.Sweeper(); ok {
		if err := sweep(ctx, j, sweeper, false); err != nil {
			return err
		}
	}
	checkMounts(j)
	warnOfSharedHostKey(j)
	if warning, shared := j.SharedPin(); shared {
		addToIdentity(j, warning)
	}
	return nil
}

func checkMounts(j *engine.Job) {
	if len(j.Target().Mounts) == 0 {
		return
	}
	check := fault.Passed("mounts", "read-only: %s", strings.Join(j.Target().Mounts, ", "))
	if failure := fault.From(mounts.Inspect(j.Home(), j.Target())); failure != nil {
		check.Status, check.Summary, check.Next = report.Fail, failure.Message, &failure.Next
	}
	j.AddChecks(check)
}

func (d *Examination) runProbes(ctx context.Context, j *engine.Job, session *engine.Session) error {
	if !doctorAsksDeclared(j) {
		skipDeclared(j)
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	finishDeclared := startDeclared(ctx, j, session)
	for _, id := range j.Traits().Doctor {
		_, verdict, err := examine(ctx, j, session, id, "")
		if err != nil {
			return err
		}
		d.memory = cmp.Or(verdict.Memory, d.memory)
		d.InterruptedApp = cmp.Or(verdict.InterruptedApp, d.InterruptedApp)
	}
	return finishDeclared()
}

const renewHostKeys = "sudo rm /etc/ssh/ssh_host_* && sudo ssh-keygen -A && " +
	"(sudo systemctl restart sshd || sudo systemctl restart ssh)"

// warnOfSharedHostKey finds machines that were cloned with their host key. Any of
// them can pass for the others.
func warnOfSharedHostKey(j *engine.Job) {
	facts, key := j.Result.Facts, j.Result.Identity.HostKey
	if key == "" || facts.MachineID+facts.Hostname == "" {
		return
	}
	machine := state.Digest([]string{facts.MachineID, facts.Hostname})
	others := j.Home().NoteHostKey(state.Digest(key), machine, j.Name())
	if other := slices.IndexFunc(others, j.SeesTarget); other >= 0 {
		addToIdentity(j, fault.Warned("identity", fault.OnTarget(renewHostKeys),
			"%s has the same host key but is another machine, so either can pass for the other; give one new keys",
			others[other]))
	}
}

// addToIdentity turns the lane's identity check into a warning, and keeps what that check said.
func addToIdentity(j *engine.Job, warning report.Check) {
	at := slices.IndexFunc(j.Result.Checks, func(check report.Check) bool { return check.ID == "identity" })
	if at >= 0 {
		warning.Summary = j.Result.Checks[at].Summary + "; " + warning.Summary
		j.Result.Checks[at] = warning
	}
}

// record stores the verdict, and passes it on.
func (d *Examination) record(verdict error) error {
	j := d.job
	if targets.CheckName(j.Name()) != nil {
		return verdict
	}
	if fault.Is(verdict, report.Interrupted) {
		if !d.options.Repeats { // A watch that is stopped has not failed.
			j.SetUnfinished(true)
		}
		return verdict
	}
	if j.KeepsLogin() && verdict != nil && !fault.Is(verdict, report.CheckFailed) {
		j.Result.Checks = nil // The login's checks say nothing of a host that has stopped answering.
	}
	err := j.RecordDoctor(verdict, d.memory)
	if errors.Is(err, fault.ErrNewer) && verdict == nil {
		return err
	}
	if errors.Is(err, record.ErrHeld) {
		j.AddChecks(fault.Warned("record", fault.Ours("doctor %s --strict", j.Name()), "%v", err))
	} else if err != nil {
		j.WarnUnrecorded(err)
	}
	return verdict
}
