package check

import (
	"context"
	"fmt"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/engine"
	"github.com/spark-remote/spark-remote/internal/store/runs"
)

// Cleanup removes what dead runs left behind, and only that. A dry run connects,
// and lists what it would remove.
func Cleanup(dryRun bool) engine.Command {
	return engine.Command{
		Name: "cleanup", Mode: engine.MutatingUnless(dryRun), Params: fmt.Sprintf("dry_run=%t", dryRun),
		New: func() engine.Action { return cleanup{remove: !dryRun} },
	}
}

type cleanup struct{ remove bool }

func (c cleanup) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	plan := engine.Plan{Effect: engine.Reads, Classes: []capability.Class{capability.RemoteExecute}}
	if c.remove {
		plan.Effect = engine.RemovesLeftovers
	}
	if !j.Traits().Sandbox {
		plan.Probes = []string{"cleanup"}
	}
	return plan, nil
}

func (c cleanup) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	// The leases are listed first, so that a run which dies during the sweep keeps its own.
	dead := j.DeadLeases()
	if err := c.handleLeftovers(ctx, j, session); err != nil || !c.remove {
		return err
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
	input := "list"
	if c.remove {
		input = "remove"
	}
	_, err := examineAndJudge(ctx, j, session, "cleanup", input)
	return err
}

// Finish repairs half-applied workspaces even if the backend is down.
func (c cleanup) Finish(j *engine.Job, err error) error {
	if err != nil && j.Allowed() && c.remove {
		for _, folder := range runs.Dead(j.Home()) {
			done, _ := folder.RollBack()
			j.AddChecks(done...)
		}
	}
	return err
}
