package engine

import (
	"fmt"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// Receipt holds the digests of what a doctor of this job examines. With no
// identity, that digest is left empty.
func (j *Job) Receipt(identity *report.Identity) record.Receipt {
	var hashes []string
	for _, probe := range probes.All() {
		hashes = append(hashes, probe.SHA256())
	}
	receipt := record.Receipt{
		Definition: inventory.Resolved{Target: j.spec.Target, Jumps: j.spec.Jumps}.Digest(),
		Manifest:   state.Digest(j.spec.Target.Manifest),
		Probes:     state.Digest(hashes),
	}
	if identity != nil {
		receipt.Identity = state.Digest(identity)
	}
	return receipt
}

// checkBeforeConnecting refuses an unpinned host first, since no doctor could put that right.
func (j *Job) checkBeforeConnecting() error {
	if err := j.batch.config.RequirePin(j.spec.Target); err != nil {
		return err
	}
	if j.doctor != nil {
		return nil
	}
	return j.checkFresh(nil)
}

// Fresh applies the freshness rule to a target without connecting to it.
func (e *Engine) Fresh(name string) error {
	b := e.newBatch(Command{})
	defer b.config.Close()
	j := b.newJob(name, b.config)
	if j.unreadable != nil {
		return j.unreadable
	}
	if err := b.loadPolicy(); err != nil {
		return err
	}
	return j.checkFresh(nil)
}

// checkFresh is the freshness rule. It reads the receipt anew each time.
func (j *Job) checkFresh(identity *report.Identity) error {
	latest, err := record.Read(j.Home(), j.name)
	if err != nil {
		return err
	}
	var last *record.Receipt
	if latest.HasDoctor() {
		last = &latest.Receipt
		last.Passed = j.plan.Freshness.accepts(*last)
	}
	cause := staleness(last, j.Receipt(identity), time.Duration(j.Policy().DoctorMaxAge), time.Now())
	if cause == "" {
		return nil
	}
	next := fault.Ours("doctor %s", j.name)
	if j.plan.Freshness.WhenStale != nil {
		next = *j.plan.Freshness.WhenStale
	}
	return fault.New(report.DoctorStale, next, "%s. Nothing was run", cause)
}

func (f Freshness) accepts(doctor record.Receipt) bool {
	switch {
	case f.IgnoreHealth:
		return doctor.HostPassed() || doctor.AccessPassed
	case f.IgnoreDeclaredFailures:
		return doctor.HostPassed()
	}
	return doctor.Passed
}

// staleness says why last does not cover a mutation of current, or nothing if it does.
func staleness(last *record.Receipt, current record.Receipt, maxAge time.Duration, now time.Time) string {
	switch {
	case last == nil:
		return "no doctor has been run on this target"
	case !last.Passed:
		return "the latest doctor failed"
	case last.Time.After(now):
		return "the last passing doctor is dated in the future"
	case last.Definition != current.Definition:
		return "the target's definition, or a jump host's, has changed since its last doctor"
	case last.Manifest != current.Manifest:
		return "the manifest has changed since the last doctor"
	case last.Probes != current.Probes:
		return "the probes have changed since the last doctor"
	case current.Identity != "" && last.Identity != current.Identity:
		return "the identity that answered is not the one that the last doctor saw"
	case now.Sub(last.Time) > maxAge:
		age := units.Duration(now.Sub(last.Time).Round(time.Second))
		return fmt.Sprintf("the last passing doctor is %v old (limit %v)", age, units.Duration(maxAge))
	}
	return ""
}
