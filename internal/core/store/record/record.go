// Package record keeps the one record of each target's state. Freshness, status, the metrics,
// history and --failed all go by it, and only Save puts a verdict in it.
package record

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/snapshot"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const version = 1

// A Receipt is what a change needs to know of a doctor.
type Receipt struct {
	// Time is when the doctor ended. For a round on a kept connection it is when that logged in.
	Time   time.Time `json:"time"`
	Passed bool      `json:"passed"`
	// OnlyDeclaredFailed says that the host itself passed, and a service on it did not.
	OnlyDeclaredFailed bool `json:"only_declared_failed,omitempty"`
	// AccessPassed says that identity, login and privilege passed, whatever else failed.
	AccessPassed bool `json:"access_passed,omitempty"`
	// Digests of what was examined. A change needs each to be the same.
	Definition string `json:"definition"`
	Manifest   string `json:"manifest"`
	Probes     string `json:"probes"`
	Identity   string `json:"identity"`
}

// HostPassed is Passed, but for the declared checks.
func (r Receipt) HostPassed() bool { return r.Passed || r.OnlyDeclaredFailed }

// agrees reports whether two doctors examined the same thing, and allow the same changes.
func (r Receipt) agrees(other Receipt) bool {
	r.Time = other.Time
	return r == other
}

// A Subject is what a verdict is about.
type Subject struct {
	// Digest covers the address, the account and the checks. It is empty in a record from an earlier release.
	Digest string `json:"digest,omitempty"`
	// Pins are the fingerprints that were trusted, on every hop.
	Pins []string `json:"pins,omitempty"`
}

// Covers reports whether a verdict on s still says something about now. A pin that was added takes nothing away.
func (s Subject) Covers(now Subject) bool {
	isGone := func(pin string) bool { return !slices.Contains(now.Pins, pin) }
	return s.Digest == now.Digest && !slices.ContainsFunc(s.Pins, isGone)
}

// A Record is all that is kept of a target's doctors, apart from their history.
type Record struct {
	Version int `json:"version"`
	Receipt
	evidence.Memory
	// Login is when the latest login of a doctor began.
	Login   time.Time `json:"login,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Subject Subject   `json:"subject,omitzero"`
	// Held says that a warning failed a doctor under --strict, and that no person has run one since.
	Held bool `json:"held,omitempty"`
	// Unfinished is when a smoke failed or a doctor was interrupted, unless a doctor has logged in since.
	Unfinished time.Time `json:"unfinished,omitzero"`

	// Known and Seen are what history compares the next doctor with. Unlike the baseline, Seen follows failed doctors too.
	Known history.Known      `json:"known,omitzero"`
	Seen  *evidence.Baseline `json:"seen,omitempty"`

	// Result is sanitised, and nil until there has been a doctor. It stays last, so that a reader can leave it out.
	Result *report.Result `json:"result,omitempty"`
}

// HasDoctor reports whether the record holds a verdict.
func (r Record) HasDoctor() bool { return r.Result != nil }

// Failed reports whether --failed selects the target.
func (r Record) Failed() bool { return !r.Unfinished.IsZero() || (r.HasDoctor() && !r.Passed) }

func nameOf(target string) string { return "doctors/" + target }

// Path is where a target's record is kept.
func Path(home state.Home, target string) string { return home.Path("state", nameOf(target)+".json") }

// Read returns the zero Record for a target that has none. A damaged one holds no verdict, and counts as unfinished.
// The only error is for a record from a newer release.
func Read(home state.Home, target string) (Record, error) { return readUpTo(home, target, "") }

// ReadWithoutResult is Read that may leave Result nil, and so saves two thirds of the parsing.
func ReadWithoutResult(home state.Home, target string) (Record, error) {
	return readUpTo(home, target, "result")
}

func readUpTo(home state.Home, target, lastField string) (Record, error) {
	var current Record
	err := state.ReadRecordUpTo(Path(home, target), version, lastField, &current)
	switch {
	case errors.Is(err, fault.ErrNewer):
		return Record{}, err
	case errors.Is(err, fs.ErrNotExist):
		return readReleased(home, target)
	case err != nil:
		return Record{Unfinished: longAgo}, nil
	}
	// An earlier release may share the home, and have had the last word.
	if _, err := os.Lstat(releasedPath(home, "receipts", target)); err == nil {
		if released, err := readReleased(home, target); err != nil || released.Time.After(current.Ended) {
			return released, err
		}
	}
	return current, nil
}

// longAgo stands for a time that was not kept.
var longAgo = time.Unix(1, 0)

// update changes a record under its lock. A target that exists no more gets none.
func update(
	home state.Home, target string, exists func() bool,
	read func(state.Home, string) (Record, error), change func(*Record) error,
) error {
	unlock, err := home.Lock(nameOf(target))
	if err != nil {
		return err
	}
	defer unlock()
	if !exists() {
		return nil
	}
	r, err := read(home, target)
	if err != nil {
		return err
	}
	isReleased := r.Version == 0 && (r.HasDoctor() || r.Failed())
	if err := change(&r); errors.Is(err, state.ErrUnchanged) {
		return nil
	} else if err != nil {
		return err
	}
	r.Version = version
	if err := state.SwapRecord(Path(home, target), r); err != nil {
		return err
	}
	if isReleased {
		return removeReleased(home, target)
	}
	return nil
}

// SetUnfinished notes that a smoke has failed or a doctor was interrupted, or that a smoke has now passed.
func SetUnfinished(home state.Home, target string, exists func() bool, unfinished bool) error {
	return update(home, target, exists, Read, func(r *Record) error {
		switch {
		case unfinished:
			r.Unfinished = time.Now().UTC()
		case r.Unfinished.IsZero():
			return state.ErrUnchanged
		default:
			r.Unfinished = time.Time{}
		}
		return nil
	})
}

// Forget removes all that is kept of a target, whose file must be gone already.
func Forget(home state.Home, target string) error {
	unlock, err := home.Lock(nameOf(target))
	if err != nil {
		return err
	}
	defer unlock()
	return cmp.Or(removeReleased(home, target), state.RemoveFile(Path(home, target)),
		history.Forget(home, target), snapshot.Forget(home, target))
}
