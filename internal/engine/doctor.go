package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// DoctorOptions tune a doctor.
type DoctorOptions struct {
	Strict bool          // warnings fail
	Wait   time.Duration // how long to poll a machine that is still booting
}

// Doctor examines targets and changes nothing on them.
func (e *Engine) Doctor(ctx context.Context, selection Selection, options DoctorOptions) report.Report {
	return e.across(ctx, selection, doctorAction(options))
}

func doctorAction(options DoctorOptions) action {
	return action{
		name: "doctor", mode: report.ReadOnly, wait: options.Wait,
		params: fmt.Sprintf("strict=%t wait=%v", options.Strict, options.Wait),
		classify: func(j *job) error {
			j.addClasses(capability.ReadOnly)
			j.use(j.traits.Doctor...)
			return nil
		},
		execute: func(ctx context.Context, j *job, conn lane.Conn) error {
			err := j.examineHealth(ctx, conn)
			if err == nil && options.Strict {
				err = checkFailure(j.result.Target, j.result.Checks, report.Warn)
			}
			return err
		},
		conclude: func(j *job, err error) error { return j.markOutcome(j.saveReceipt(err)) },
	}
}

func (j *job) examineHealth(ctx context.Context, conn lane.Conn) error {
	j.result.Checks = append(j.result.Checks, conn.Checks()...)
	for _, id := range j.traits.Doctor {
		if _, err := j.examine(ctx, conn, id, ""); err != nil {
			return err
		}
	}
	if sweeper, ok := conn.(lane.Sweeper); ok {
		if err := j.sweep(ctx, sweeper, false); err != nil {
			return err
		}
	}
	j.warnOfSharedHostKey()
	return checkFailure(j.result.Target, j.result.Checks, report.Fail)
}

// examine runs one probe and adds its judge's verdict to the result.
func (j *job) examine(ctx context.Context, conn lane.Conn, id, input string) (lane.Examination, error) {
	probe, _ := probes.Lookup(id)
	var last state.Receipt
	if stored, _ := j.Home.Receipt(j.result.Target); stored != nil {
		last = *stored
	}
	if id == "doctor" {
		input = last.SudoRefusal.StampAt(time.Now())
	}
	seen, err := lane.Examine(ctx, conn, j.spec, probe, input)
	if err != nil {
		return seen, err
	}
	seen.Baseline, seen.SudoRefusal = last.Baseline, last.SudoRefusal
	verdict := probe.Examiner().Judge(seen.Evidence)
	for _, check := range verdict.Checks {
		// Smoke may measure again what the doctor before it did.
		j.result.Checks = slices.DeleteFunc(j.result.Checks, func(earlier report.Check) bool { return earlier.ID == check.ID && earlier.Status == report.Pass })
	}
	j.result.Checks = append(j.result.Checks, verdict.Checks...)
	if !reflect.ValueOf(verdict.Facts).IsZero() {
		j.result.Facts = verdict.Facts
	}
	if verdict.Baseline != nil {
		j.baseline, j.sudoRefusal = verdict.Baseline, verdict.SudoRefusal
	}
	return seen, nil
}

// saveReceipt records a doctor's verdict once, and passes it on. An interrupted
// doctor has none.
func (j *job) saveReceipt(verdict error) error {
	if j.doctored || fault.Is(verdict, report.Interrupted) || targets.CheckName(j.result.Target) != nil {
		return verdict
	}
	j.doctored = true
	receipt := j.receipt(j.result.Identity)
	receipt.SudoRefusal = j.sudoRefusal
	if j.baseline == nil { // the probe never answered, and an outage should not cost root another mail
		if last, _ := j.Home.Receipt(j.result.Target); last != nil {
			receipt.SudoRefusal = last.SudoRefusal
		}
	}
	if receipt.Time, receipt.Passed = time.Now().UTC(), verdict == nil; receipt.Passed {
		receipt.Baseline = j.baseline
	}
	err := j.Home.SaveReceipt(j.result.Target, j.started, receipt)
	if errors.Is(err, fault.ErrNewer) && verdict == nil {
		return err
	} else if err != nil {
		j.warnUnrecorded(err)
	}
	return verdict
}

// markOutcome remembers for --failed whether the job passed.
func (j *job) markOutcome(err error) error {
	if j.act.mode != report.DryRun {
		j.Home.MarkFailed(j.result.Target, err != nil)
	}
	return err
}

// warnOfSharedHostKey finds machines that were cloned with their host key, any
// of which can pass for the others.
func (j *job) warnOfSharedHostKey() {
	facts, key := j.result.Facts, j.result.Identity.HostKey
	if key == "" || facts.MachineID+facts.Hostname == "" {
		return
	}
	for _, other := range j.Home.NoteHostKey(digest(key), digest([]string{facts.MachineID, facts.Hostname}), j.result.Target) {
		if _, err := j.named(other); err != nil {
			continue
		}
		shared := fault.Warned("identity", fault.OnTarget("sudo rm /etc/ssh/ssh_host_* && sudo ssh-keygen -A && (sudo systemctl restart sshd || sudo systemctl restart ssh)"),
			"%s has the same host key but is another machine, so either can pass for the other; give one new keys", other)
		if at := slices.IndexFunc(j.result.Checks, func(check report.Check) bool { return check.ID == "identity" }); at >= 0 {
			shared.Summary = j.result.Checks[at].Summary + "; " + shared.Summary
			j.result.Checks[at] = shared
		}
		return
	}
}
