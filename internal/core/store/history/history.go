// Package history keeps each target's latest doctor, and what changed between its doctors.
//
// It only informs: nothing is allowed because of it. The receipt decides freshness.
package history

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const (
	version = 1
	// The limits of one target's history. The oldest changes go first.
	maxChanges = 1000
	maxText    = 256 << 10
)

// Latest is a target's latest doctor.
type Latest struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// Definition is the receipt's digest of what was examined.
	Definition string        `json:"definition"`
	Result     report.Result `json:"result"` // sanitised
}

// A timeline is one target's file of changes.
type timeline struct {
	Version int `json:"version"`
	Known
	// Seen differs from the receipt's baseline, which stays as it is while doctors fail.
	Seen    *evidence.Baseline  `json:"seen,omitempty"`
	Changes []report.Transition `json:"changes"`
}

func latestPath(home state.Home, target string) string {
	return home.Path("state", "latest", target+".json")
}

func timelinePath(home state.Home, target string) string {
	return home.Path("state", "history", target+".json")
}

// Baselines are what a doctor compared for drift. Either may be nil.
type Baselines struct{ Before, Now *evidence.Baseline }

// Record stores a doctor that has just ended.
func Record(home state.Home, result report.Result, definition string, baselines Baselines) error {
	path := latestPath(home, result.Target)
	unlock, err := home.Lock("history/" + result.Target)
	if err != nil {
		os.Remove(path)
		return err
	}
	defer unlock()
	// The time is taken under the lock, so that the changes stay in order.
	latest := Latest{Version: version, Time: time.Now().UTC(), Definition: definition, Result: result}
	return cmp.Or(writeLatest(home, path, latest), extendTimeline(home, latest, baselines))
}

func writeLatest(home state.Home, path string, latest Latest) error {
	if err := state.ReadRecord(path, version, &struct{}{}); errors.Is(err, fault.ErrNewer) {
		return err
	}
	_, err := home.StateDir("latest")
	if err == nil {
		err = state.WriteRecord(path, latest)
	}
	if err != nil {
		os.Remove(path) // A full disk must not leave an earlier pass on show.
	}
	return err
}

func extendTimeline(home state.Home, latest Latest, baselines Baselines) error {
	path := timelinePath(home, latest.Result.Target)
	line, err := readTimeline(path)
	if errors.Is(err, fault.ErrNewer) {
		return err
	}
	if err != nil {
		// The damaged file is kept for a person to read, and a new one begins.
		if err := os.Rename(path, path+".damaged"); err != nil {
			return state.Unavailable(path, err)
		}
	}
	before := state.Digest(line)
	isFirst := line.Verdict == ""
	if changes := line.Update(latest.Result, latest.Time); !isFirst {
		line.Changes = append(line.Changes, changes...)
	}
	line.addDrifts(baselines, latest.Time)
	if state.Digest(line) == before {
		return nil
	}
	line.Version = version
	line.Changes = newest(line.Changes)
	return state.WriteRecord(path, line)
}

func (t *timeline) addDrifts(baselines Baselines, at time.Time) {
	if baselines.Now == nil {
		return
	}
	if was := cmp.Or(t.Seen, baselines.Before); was != nil {
		drifts, _ := evidence.Compare(*was, *baselines.Now)
		for _, drift := range drifts {
			t.Changes = append(t.Changes, report.Transition{
				Time: at, Check: Drift,
				From:    outcome.CleanLine(drift.From),
				To:      outcome.CleanLine(drift.To),
				Summary: outcome.CleanLine(drift.Summary),
			})
		}
	}
	t.Seen = new(*baselines.Now)
	t.Seen.Time = time.Time{} // or every doctor would rewrite the file
}

// newest returns the changes that fit within the limits.
func newest(changes []report.Transition) []report.Transition {
	changes = changes[max(0, len(changes)-maxChanges):]
	text := 0
	for i, change := range slices.Backward(changes) {
		text += len(change.Check) + len(change.From) + len(change.To) + len(change.Summary)
		if text > maxText {
			return changes[i+1:]
		}
	}
	return changes
}

func readTimeline(path string) (timeline, error) {
	var line timeline
	err := state.ReadRecord(path, version, &line)
	if errors.Is(err, fs.ErrNotExist) {
		return timeline{}, nil
	}
	if err != nil {
		return timeline{}, err
	}
	return line, nil
}

// Changes returns a target's history, oldest first.
func Changes(home state.Home, target string) ([]report.Transition, error) {
	line, err := readTimeline(timelinePath(home, target))
	return line.Changes, err
}

// Recent returns the last changes of each result's target. A history that can't be read is left out.
func Recent(home state.Home, results []report.Result, shown int) map[string][]report.Transition {
	recent := map[string][]report.Transition{}
	for _, result := range results {
		changes, _ := Changes(home, result.Target)
		recent[result.Target] = slices.Clone(changes[max(0, len(changes)-shown):])
	}
	return recent
}

// ReadLatest returns nil if the target has had no doctor.
func ReadLatest(home state.Home, target string) (*Latest, error) {
	var latest Latest
	err := state.ReadRecord(latestPath(home, target), version, &latest)
	if errors.Is(err, fault.ErrNewer) {
		return nil, err
	}
	isSound := err == nil && latest.Result.Status != ""
	receipt, err := home.Receipt(target)
	switch {
	case err != nil:
		return nil, err
	case receipt != nil && (!isSound || receipt.Time.After(latest.Time)):
		return fromReceipt(target, *receipt), nil
	case isSound:
		return &latest, nil
	}
	return nil, nil
}

// fromReceipt stands in for a doctor that left only its verdict, as those of the first release did.
func fromReceipt(target string, receipt state.Receipt) *Latest {
	var failure error
	if !receipt.Passed {
		next := fault.Ours("doctor %s", target)
		failure = fault.New(report.NoFindings, next, "the latest doctor failed, and its findings were not kept")
	}
	result := outcome.Finish(report.Result{Target: target}, failure)
	return &Latest{Time: receipt.Time, Definition: receipt.Definition, Result: result}
}

// Forget removes all that is kept of a target.
func Forget(home state.Home, target string) error {
	return cmp.Or(state.RemoveFile(latestPath(home, target)), state.RemoveFile(timelinePath(home, target)))
}
