// Package history keeps what has changed on each target. It only informs: no verdict comes from it.
package history

import (
	"errors"
	"os"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const (
	version = 1
	// The limits of one target's history. The oldest changes go first.
	maxChanges = 1000
	maxText    = 256 << 10
)

// A timeline is one target's file of changes.
type timeline struct {
	Version int                 `json:"version"`
	Changes []report.Transition `json:"changes"`
}

func fileOf(home state.Home, target string) state.Record[timeline] {
	return state.Record[timeline]{Home: home, Name: "history/" + target, Version: version}
}

// Add appends changes, which must be sanitised already.
func Add(home state.Home, target string, changes ...report.Transition) error {
	if len(changes) == 0 {
		return nil
	}
	file := fileOf(home, target)
	unlock, err := home.Lock(file.Name)
	if err != nil {
		return err
	}
	defer unlock()
	line, err := file.Read()
	if errors.Is(err, fault.ErrNewer) {
		return err
	}
	if err != nil {
		// The damaged file is kept for a person to read, and a new one begins.
		if err := os.Rename(file.Path(), file.Path()+".damaged"); err != nil {
			return state.Unavailable(file.Path(), err)
		}
	}
	return state.WriteRecord(file.Path(), timeline{version, newest(append(line.Changes, changes...))})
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

// Changes returns a target's history, oldest first.
func Changes(home state.Home, target string) ([]report.Transition, error) {
	line, err := fileOf(home, target).Read()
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

// Forget removes a target's history.
func Forget(home state.Home, target string) error {
	return state.RemoveFile(fileOf(home, target).Path())
}
