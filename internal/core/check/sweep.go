package check

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
)

// A leftover is a sandbox or a local folder that a run left behind.
type leftover struct {
	lane.Leftover
	remove func(context.Context) error
}

// sweep reports what dead runs left of a sandbox target, and removes it if asked to.
func sweep(ctx context.Context, j *engine.Job, sweeper lane.Sweeper, remove bool) error {
	found, err := leftoverSandboxes(ctx, sweeper)
	if err != nil {
		return err
	}
	// Folders come last, so that no sandbox still writes in one when its turn comes.
	found = append(found, leftoverFolders(j)...)
	var names []string
	var failure error
	for _, left := range found {
		if j.Home().Live(left.RunID) {
			continue
		}
		if remove {
			if err := removeInTime(ctx, left); err != nil {
				failure = j.Unconfirmed(failure, left.ID+" was not seen to be gone: "+err.Error())
				continue
			}
		}
		age := units.Duration(time.Since(left.Created).Round(time.Second))
		names = append(names, fmt.Sprintf("%s (%v old)", left.ID, age))
	}
	switch list := strings.Join(names, ", "); {
	case list != "" && remove:
		j.AddChecks(fault.Passed("leftovers", "removed %s", list))
	case list != "":
		j.AddChecks(fault.Warned("leftovers", fault.Ours("cleanup %s", j.Name()), "dead runs left %s", list))
	case failure == nil:
		j.AddChecks(fault.Passed("leftovers", "nothing was left behind"))
	}
	return failure
}

// removeInTime gives each leftover its own time limit.
func removeInTime(ctx context.Context, left leftover) error {
	defer lane.Pause(ctx)()
	ctx, cancel := context.WithTimeout(ctx, engine.CleanupTimeout)
	defer cancel()
	return left.remove(ctx)
}

func leftoverSandboxes(ctx context.Context, sweeper lane.Sweeper) ([]leftover, error) {
	sandboxes, err := sweeper.Leftovers(ctx)
	var found []leftover
	for _, sandbox := range sandboxes {
		found = append(found, leftover{sandbox, func(ctx context.Context) error { return sweeper.Sweep(ctx, sandbox) }})
	}
	return found, err
}

// leftoverFolders are those of the target's dead runs, and of targets that have been removed.
func leftoverFolders(j *engine.Job) []leftover {
	var found []leftover
	for _, folder := range j.Remains().DeadRuns(j.Home()) {
		if folder.Target != j.Name() && !j.IsRemoved(folder.Target) {
			continue
		}
		found = append(found, leftover{folder.Leftover, func(context.Context) error {
			done, err := folder.RollBack()
			j.AddChecks(done...)
			if err != nil {
				return err
			}
			return folder.Remove()
		}})
	}
	return found
}
