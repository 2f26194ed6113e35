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
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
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
		Name: "doctor", Mode: report.ReadOnly, Wait: options.Wait, Strict: options.Strict,
		Params: fmt.Sprintf("strict=%t wait=%v", options.Strict, options.Wait),
		New: func() engine.Action {
			return &doctor{strict: options.Strict, waits: options.Wait > 0, repeats: options.Repeats}
		},
	}
}

type doctor struct {
	strict, waits, repeats bool
	memory                 *evidence.Memory // nil until the probe has answered
}

func (d *doctor) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	plan := engine.Plan{Effect: engine.Reads, Probes: j.Traits().Doctor, Classes: []capability.Class{capability.ReadOnly}}
	if doctorAsksDeclared(j) {
		plan = withDeclared(plan, j)
	}
	return plan, nil
}

func (d *doctor) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	j.AddChecks(session.Checks()...)
	if err := d.runProbes(ctx, j, session); err != nil {
		return err
	}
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
	applyWaivers(j)
	verdict := verdictOf(j.Result, d.strict)
	if d.waits && verdict != nil && fault.From(verdict).Retriable {
		// The next attempt reads this receipt, and so does not ask sudo again.
		d.saveReceipt(j, verdict, j.Started(), j.Started())
	}
	return verdict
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

func (d *doctor) runProbes(ctx context.Context, j *engine.Job, session *engine.Session) error {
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
	}
	return finishDeclared()
}

func (d *doctor) Finish(j *engine.Job, err error) error {
	began, ended := j.Started(), time.Now()
	if login, kept := j.KeptLogin(); kept {
		// Only a login shows a revoked key or a changed group, so what allows a change is no younger than that.
		if err == nil || outcome.OnlyDeclaredFailed(err) {
			began, ended = login, login
		}
		if err != nil && !fault.Is(err, report.CheckFailed) {
			j.Result.Checks = nil // The login's checks say nothing of a host that has stopped answering.
		}
	}
	if !fault.Is(err, report.Interrupted) && targets.CheckName(j.Name()) == nil {
		baselines := d.baselines(j)
		err = d.saveReceipt(j, err, began, ended)
		recordHistory(j, err, baselines)
	}
	// A watch that is stopped has not failed.
	if !d.repeats || !fault.Is(err, report.Interrupted) {
		j.Home().MarkFailed(j.Name(), err != nil)
	}
	return err
}

func (d *doctor) baselines(j *engine.Job) history.Baselines {
	if d.memory == nil || slices.Contains(j.Target().Expect.Ignore, history.Drift) {
		return history.Baselines{}
	}
	baselines := history.Baselines{Now: d.memory.Baseline}
	if last, _ := j.Home().Receipt(j.Name()); last != nil {
		baselines.Before = last.Baseline
	}
	return baselines
}

func recordHistory(j *engine.Job, verdict error, baselines history.Baselines) {
	result := j.Result
	result.Plan = nil // that of a change which this doctor precedes
	result.DurationMS = time.Since(j.Started()).Milliseconds()
	if err := history.Record(j.Home(), outcome.Finish(result, verdict), j.Receipt(nil).Definition, baselines); err != nil {
		j.WarnUnrecorded(err)
	}
}

// saveReceipt records a doctor's verdict, and passes it on.
func (d *doctor) saveReceipt(j *engine.Job, verdict error, began, at time.Time) error {
	receipt := j.Receipt(j.Result.Identity)
	receipt.Time = at.UTC()
	receipt.Passed = verdict == nil
	receipt.OnlyDeclaredFailed = outcome.OnlyDeclaredFailed(verdict)
	if d.memory != nil {
		receipt.Memory = *d.memory
	} else if last, _ := j.Home().Receipt(j.Name()); last != nil {
		// The probe did not answer, so keep what the last one learned. Without the
		// cached sudo refusal the next doctor asks sudo again, which may email root.
		receipt.LastAnswered = last.LastAnswered
	}
	if !receipt.Passed {
		receipt.LastPassed = evidence.LastPassed{}
	}
	err := j.Home().SaveReceipt(j.Name(), began, receipt)
	if errors.Is(err, fault.ErrNewer) && verdict == nil {
		return err
	}
	if err != nil {
		j.WarnUnrecorded(err)
	}
	return verdict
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
			"%s has the same host key but is another machine, so either can pass for the other; give one new keys", others[other]))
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
