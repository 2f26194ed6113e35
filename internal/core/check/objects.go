package check

import (
	"context"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
	"github.com/spark-remote/spark-remote/report"
)

// inspect adds a provider's own checks, and those of the declared objects.
// It returns the ids of the checks that the token had no right to ask.
func inspect(ctx context.Context, j *engine.Job, inspector lane.Inspector) (forbidden map[string]bool) {
	checks, _ := declared.SplitObjects(j.Target().Checks)
	own, seen := inspector.Inspect(ctx, declared.Objects(checks))
	j.AddChecks(own...)
	j.AddChecks(declared.JudgeObjects(checks, seen)...)
	forbidden = map[string]bool{}
	for i, check := range checks {
		forbidden[check.ID] = seen[i].Forbidden
	}
	return forbidden
}

// keepIDsApart renames a declared check to which the user gave the id of one of the provider's own.
func keepIDsApart(j *engine.Job) {
	own := backend.Of(j.Target().Backend).Waivable
	for i, check := range j.Result.Checks {
		if check.Declared && slices.Contains(own, check.ID) {
			j.Result.Checks[i].ID = "declared:" + check.ID
		}
	}
}

// unlessForbidden makes a verdict final if a check failed for a right that the token lacks. No wait brings that.
func unlessForbidden(verdict error, checks []report.Check, forbidden map[string]bool) error {
	for _, check := range checks {
		if verdict != nil && check.Status == report.Fail && forbidden[check.ID] {
			failure := fault.From(verdict)
			failure.Retriable = false
			return failure
		}
	}
	return verdict
}

// learnObjects starts nothing, and so needs no fresh doctor.
func learnObjects(ctx context.Context, j *engine.Job) (declared.Learned, error) {
	plan := engine.Plan{Effect: engine.Reads, Classes: []capability.Class{capability.ReadOnly}}
	ctx, session, err := j.Connect(ctx, plan)
	if err != nil {
		return declared.Learned{}, err
	}
	inspector, _ := session.Inspector()
	lookUp := func(wanted []objects.Object) []objects.Sighting { return inspector.LookUpObjects(ctx, wanted) }
	learned := declared.LearnObjects(j.Name(), time.Now(), inspector.ListObjects(ctx), lookUp)
	return learned, ctx.Err()
}
