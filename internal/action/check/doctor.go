// Package check holds the actions that examine a target with the catalogue's
// probes: doctor, smoke, probe and cleanup.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/engine"
	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// DoctorOptions tune a doctor.
type DoctorOptions struct {
	Strict bool          // warnings fail
	Wait   time.Duration // how long to poll a machine that is still booting
}

// Doctor examines a target and changes nothing on it.
func Doctor(options DoctorOptions) engine.Command {
	return engine.Command{
		Name: "doctor", Mode: report.ReadOnly, Wait: options.Wait,
		Params: fmt.Sprintf("strict=%t wait=%v", options.Strict, options.Wait),
		New:    func() engine.Action { return &doctor{strict: options.Strict} },
	}
}

type doctor struct {
	strict bool
	memory *evidence.Memory // nil until the probe has answered
}

func (d *doctor) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	return engine.Plan{Effect: engine.Reads, Probes: j.Traits().Doctor, Classes: []capability.Class{capability.ReadOnly}}, nil
}

func (d *doctor) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	j.AddChecks(session.Checks()...)
	for _, id := range j.Traits().Doctor {
		_, verdict, err := examine(ctx, j, session, id, "")
		if err != nil {
			return err
		}
		d.memory = cmp.Or(verdict.Memory, d.memory)
	}
	if sweeper, ok := session.Sweeper(); ok {
		if err := sweep(ctx, j, sweeper, false); err != nil {
			return err
		}
	}
	warnOfSharedHostKey(j)
	if warning, shared := j.SharedPin(); shared {
		addToIdentity(j, warning)
	}
	if err := outcome.CheckFailure(j.Result, report.Fail); err != nil || !d.strict {
		return err
	}
	return outcome.CheckFailure(j.Result, report.Warn)
}

func (d *doctor) Finish(j *engine.Job, err error) error {
	err = d.saveReceipt(j, err)
	j.Home().MarkFailed(j.Name(), err != nil)
	return err
}

// saveReceipt records a doctor's verdict, and passes it on. An interrupted doctor has none.
func (d *doctor) saveReceipt(j *engine.Job, verdict error) error {
	if fault.Is(verdict, report.Interrupted) || targets.CheckName(j.Name()) != nil {
		return verdict
	}
	receipt := j.Receipt(j.Result.Identity)
	receipt.Time = time.Now().UTC()
	receipt.Passed = verdict == nil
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
	err := j.Home().SaveReceipt(j.Name(), j.Started(), receipt)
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
