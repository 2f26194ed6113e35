package state

import (
	"errors"
	"io/fs"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// A Record is one versioned JSON file, state/NAME.json. Its lock is state/NAME.lock.
type Record[T any] struct {
	Home    Home
	Name    string
	Version int // the newest that this release reads
	Empty   T   // what a missing file stands for
	// Disposable lets a damaged file count as a missing one. A newer release's file never does.
	Disposable bool
}

// ErrUnchanged is what a change returns to [Update] when there is nothing to write.
var ErrUnchanged = errors.New("the record is unchanged")

// Path is where the record is kept.
func (r Record[T]) Path() string {
	return r.Home.Path("state", r.Name+".json")
}

// Read returns the record's value. It needs no lock, since a write replaces the file whole.
func (r Record[T]) Read() (T, error) {
	var value T
	err := ReadRecord(r.Path(), r.Version, &value)
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, fault.ErrNewer):
		return r.Empty, err
	case errors.Is(err, fs.ErrNotExist), r.Disposable:
		return r.Empty, nil
	}
	return r.Empty, err
}

// Update reads, changes and writes a record under its lock. If change fails, nothing is written.
func Update[T any](record Record[T], change func(*T) error) error {
	unlock, err := record.Home.Lock(record.Name)
	if err != nil {
		return err
	}
	defer unlock()
	value, err := record.Read()
	if err != nil {
		return err
	}
	err = change(&value)
	if errors.Is(err, ErrUnchanged) {
		return nil
	} else if err != nil {
		return err
	}
	return WriteRecord(record.Path(), value)
}
