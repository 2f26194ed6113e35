package lane

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// Remains finds what guarded runs leave on this machine. A sandbox's lane brings it, so a program
// that only checks hosts links none of the code behind it.
type Remains interface {
	DeadRuns(state.Home) []DeadRun
	Caches(state.Home) []Cache
	// DropLapsedMarks forgets the artifacts that no longer exist.
	DropLapsedMarks(state.Home) error
}

// A DeadRun is the local folder of a run that no process holds.
type DeadRun struct {
	Leftover
	Target string
	// RollBack undoes an apply that did not land whole, and says so if it did.
	RollBack func() ([]report.Check, error)
	Remove   func() error
}

// A Cache is what run --cache kept for a target.
type Cache struct {
	Target       string
	Size         func() (int64, error)
	RemoveIfIdle func(context.Context) (removed bool, err error)
}

// SealSandbox is Seal for a lane that runs commands.
func SealSandbox(backend string, start func(Env) Lane, remains Remains) Handle {
	return Handle{backend: backend, start: start, remains: remains}
}

// RemainsOf returns the Remains that one of the lanes brings. Without a sandbox it finds nothing.
func RemainsOf(handles []Handle) Remains {
	for _, handle := range handles {
		if handle.remains != nil {
			return handle.remains
		}
	}
	return noRemains{}
}

type noRemains struct{}

func (noRemains) DeadRuns(state.Home) []DeadRun    { return nil }
func (noRemains) Caches(state.Home) []Cache        { return nil }
func (noRemains) DropLapsedMarks(state.Home) error { return nil }
