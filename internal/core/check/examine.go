package check

import (
	"context"
	"reflect"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/judge"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// examine runs one probe, and adds its judge's verdict to the result.
func examine(
	ctx context.Context, j *engine.Job, session *engine.Session, id, input string,
) (lane.Examination, evidence.Verdict, error) {
	seen, err := session.Examine(ctx, id, input)
	if err != nil {
		return seen, evidence.Verdict{}, err
	}
	verdict := judge.For(id).Judge(seen.Evidence)
	for _, check := range verdict.Checks {
		// Smoke may measure again what the doctor before it did.
		j.Result.Checks = slices.DeleteFunc(j.Result.Checks, func(earlier report.Check) bool {
			return earlier.ID == check.ID && earlier.Status == report.Pass
		})
	}
	j.AddChecks(verdict.Checks...)
	if !reflect.ValueOf(verdict.Facts).IsZero() {
		j.Result.Facts = verdict.Facts
	}
	return seen, verdict, nil
}

// examineAndJudge is examine for a probe whose failed checks end the action.
func examineAndJudge(
	ctx context.Context, j *engine.Job, session *engine.Session, id, input string,
) (lane.Examination, error) {
	seen, _, err := examine(ctx, j, session, id, input)
	if err != nil {
		return seen, err
	}
	return seen, outcome.CheckFailure(j.Result, report.Fail)
}
