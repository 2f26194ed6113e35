package check

import (
	"context"
	"fmt"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/engine"
)

// Cleanup removes what dead runs left behind, and the caches of runs. A dry run connects,
// and lists what it would remove.
func Cleanup(dryRun bool) engine.Command {
	return engine.Command{
		Name: "cleanup", Mode: engine.MutatingUnless(dryRun), Params: fmt.Sprintf("dry_run=%t", dryRun),
		Action: cleanup{remove: !dryRun}.run,
	}
}

type cleanup struct{ remove bool }

// run repairs half-applied workspaces even if the backend is down.
func (c cleanup) run(ctx context.Context, j *engine.Job) error {
	err := c.sweepAll(ctx, j)
	if err != nil && j.Allowed() && c.remove {
		for _, folder := range j.Remains().DeadRuns(j.Home()) {
			done, _ := folder.RollBack()
			j.AddChecks(done...)
		}
	}
	return err
}

func (c cleanup) plan(j *engine.Job) engine.Plan {
	plan := engine.Plan{Effect: engine.Reads, Classes: []capability.Class{capability.RemoteExecute}}
	if c.remove {
		plan.Effect = engine.RemovesLeftovers
	}
	if backend.IsHost(j.Target().Backend) {
		plan.Probes = []string{"cleanup"}
	}
	return plan
}

func (c cleanup) sweepAll(ctx context.Context, j *engine.Job) error {
	ctx, session, err := j.Connect(ctx, c.plan(j))
	if err != nil {
		return err
	}
	// The leases are listed first, so that a run which dies during the sweep keeps its own.
	dead := j.DeadLeases()
	if err := c.handleLeftovers(ctx, j, session); err != nil {
		return err
	}
	if err := c.handleCaches(ctx, j); err != nil || !c.remove {
		return err
	}
	if err := j.Remains().DropLapsedMarks(j.Home()); err != nil {
		j.AddChecks(fault.Warned("marks", fault.From(err).Next, "%v", err))
	}
	for _, lease := range dead {
		if lease.Target == j.Name() {
			j.Home().DropLease(lease.ID)
		}
	}
	return nil
}

func (c cleanup) handleLeftovers(ctx context.Context, j *engine.Job, session *engine.Session) error {
	if sweeper, ok := session.Sweeper(); ok {
		return sweep(ctx, j, sweeper, c.remove)
	}
	if _, isPlatform := session.Platform(); isPlatform {
		j.AddChecks(fault.Passed("leftovers", "nothing of ours runs here, so nothing is left behind"))
		return nil
	}
	input := "list"
	if c.remove {
		input = "remove"
	}
	_, err := examineAndJudge(ctx, j, session, "cleanup", input)
	return err
}

// handleCaches deals with the target's caches, and with those of targets that have been removed.
func (c cleanup) handleCaches(ctx context.Context, j *engine.Job) error {
	var count int
	var total int64
	for _, cache := range j.Remains().Caches(j.Home()) {
		if cache.Target != j.Name() && !j.IsRemoved(cache.Target) {
			continue
		}
		size, _ := cache.Size() // It is only for the message.
		if c.remove {
			if removed, err := cache.RemoveIfIdle(ctx); err != nil {
				return err
			} else if !removed {
				continue
			}
		}
		count++
		total += size
	}
	verb := "would remove"
	if c.remove {
		verb = "removed"
	}
	if count > 0 {
		j.AddChecks(fault.Passed("cache",
			"%s what --cache kept: %v in %d of its folders", verb, units.Size(total), count))
	}
	return nil
}
