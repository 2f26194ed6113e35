package check

import (
	"context"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/snapshot"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func snapshotOf(target targets.Target) declared.Inventory {
	return declared.NewInventory(target.Checks, target.Manifest)
}

// withSnapshot adds to a plan what a snapshot needs.
func withSnapshot(plan engine.Plan, j *engine.Job) engine.Plan {
	if !slices.Contains(plan.Probes, "declared") {
		plan.Probes = append(slices.Clip(plan.Probes), "declared")
	}
	plan.Classes = append(plan.Classes, snapshotOf(j.Target()).Classes()...)
	return plan
}

// takeSnapshot reads a host. The checks say what could not be read.
func takeSnapshot(
	ctx context.Context, j *engine.Job, session *engine.Session,
) (snapshot.Snapshot, []report.Check, error) {
	inventory := snapshotOf(j.Target())
	seen, err := session.Examine(ctx, "declared", inventory.Questions().Input)
	if err != nil {
		return nil, nil, err
	}
	// A plain hash of a short file could be guessed by whoever reads a report.
	salt, err := j.Home().Owner()
	if err != nil {
		return nil, nil, err
	}
	found, problems := inventory.Read(seen.Answers(), func(hash string) string {
		return "contents " + state.Digest([]string{salt, hash})[:10]
	})
	return found, problems, nil
}

// keepSnapshot is for a watch, whose verdict does not depend on it.
func keepSnapshot(ctx context.Context, j *engine.Job, session *engine.Session) {
	found, _, err := takeSnapshot(ctx, j, session)
	if err != nil {
		trace.Step(ctx, "no snapshot was taken: %v", err)
		return
	}
	if dropped, _ := snapshot.Keep(ctx, j.Home(), j.Name(), found); dropped {
		snapshot.Sweep(ctx, j.Home())
	}
}
