package record

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A Doctor is one that has just ended.
type Doctor struct {
	Receipt Receipt
	Subject Subject
	Result  report.Result // sanitised
	// Login is when its login began, and Kept says that the login serves many rounds.
	Login time.Time
	Kept  bool
	// Memory is nil if the probe did not answer.
	Memory       *evidence.Memory
	IgnoresDrift bool
	// Strict says that warnings fail, and ByAgent that no person asked for the doctor.
	Strict, ByAgent bool
	// Exists reports whether the target still has its file.
	Exists func() bool
}

// ErrHeld is for an agent's doctor that would have lifted a failure under --strict.
var ErrHeld = errors.New("a doctor failed under --strict, and only a person's doctor lifts that")

// Save records a doctor, unless one that logged in later has been recorded. Then it returns superseded.
// A round on a kept connection that agrees with that later doctor only brings the findings up to date.
func Save(home state.Home, d Doctor) (superseded bool, err error) {
	target := d.Result.Target
	var historyErr error
	err = update(home, target, d.Exists, ReadWithoutResult, func(r *Record) error {
		// The time is taken under the lock, so that the changes stay in order.
		now := time.Now().UTC()
		// A login in the future shows that the clock was set back. It must not outrank every doctor until then.
		if r.Login.After(d.Login) && !r.Login.After(now) {
			if !d.Kept || !r.agrees(d.Receipt) {
				superseded = true
				return state.ErrUnchanged
			}
			d.Login, d.Receipt.Time = r.Login, r.Time
		}
		if d.ByAgent && r.Held && (d.Receipt.Passed || (d.Receipt.HostPassed() && !r.HostPassed())) {
			return ErrHeld
		}
		historyErr = history.Add(home, target, r.takeChanges(d, now)...)
		r.takeVerdict(d, now)
		return nil
	})
	if err != nil && !d.Receipt.Passed && !errors.Is(err, fault.ErrNewer) && !errors.Is(err, ErrHeld) {
		// A full disk must not leave an earlier pass standing after a failure.
		removeReleased(home, target)
		if os.Truncate(Path(home, target), 0) != nil {
			os.Remove(Path(home, target))
		}
	}
	return superseded, cmp.Or(err, historyErr)
}

func (r *Record) takeVerdict(d Doctor, now time.Time) {
	r.Receipt, r.Subject, r.Result = d.Receipt, d.Subject, &d.Result
	r.Login, r.Ended = d.Login.UTC(), now
	if !d.ByAgent {
		isWarning := func(check report.Check) bool { return check.Status == report.Warn }
		r.Held = d.Strict && slices.ContainsFunc(d.Result.Checks, isWarning)
	}
	if !r.Unfinished.After(d.Login) || r.Unfinished.After(now) {
		r.Unfinished = time.Time{}
	}
	// If the probe did not answer, what the last one learned stays. Without the cached
	// sudo refusal the next doctor asks sudo again, which may email root.
	if d.Memory == nil {
		return
	}
	r.LastAnswered = d.Memory.LastAnswered
	// An agent may set the first baseline, since that accepts no change.
	mayMoveBaseline := !d.ByAgent || r.Baseline == nil
	if d.Receipt.Passed && mayMoveBaseline && d.Memory.LastPassed != (evidence.LastPassed{}) {
		r.LastPassed = d.Memory.LastPassed
	}
}

// takeChanges returns how a doctor differs from the last. The first doctor changes nothing.
func (r *Record) takeChanges(d Doctor, now time.Time) []report.Transition {
	isFirst := r.Known.Verdict == ""
	changes := r.Known.Update(d.Result, now)
	if isFirst {
		changes = nil
	}
	if d.Memory == nil || d.Memory.Baseline == nil || d.IgnoresDrift {
		return changes
	}
	if was := cmp.Or(r.Seen, r.Baseline); was != nil {
		drifts, _ := evidence.Compare(*was, *d.Memory.Baseline)
		for _, drift := range drifts {
			changes = append(changes, report.Transition{
				Time: now, Check: history.Drift, From: outcome.CleanLine(drift.From), To: outcome.CleanLine(drift.To),
				Summary: outcome.CleanLine(drift.Summary),
			})
		}
	}
	r.Seen = d.Memory.Baseline
	return changes
}
