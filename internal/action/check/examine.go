package check

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/engine"
	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// examine runs one probe, and adds its judge's verdict to the result.
func examine(
	ctx context.Context, j *engine.Job, session *engine.Session, id, input string,
) (lane.Examination, evidence.Verdict, error) {
	last := lastReceipt(j)
	if id == "doctor" {
		input = last.SudoRefusal.StampAt(time.Now())
	}
	seen, err := session.Examine(ctx, id, input)
	if err != nil {
		return seen, evidence.Verdict{}, err
	}
	seen.Baseline, seen.SudoRefusal = last.Baseline, last.SudoRefusal
	probe, _ := probes.Lookup(id)
	verdict := probe.Examiner().Judge(seen.Evidence)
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
func examineAndJudge(ctx context.Context, j *engine.Job, session *engine.Session, id, input string) (lane.Examination, error) {
	seen, _, err := examine(ctx, j, session, id, input)
	if err != nil {
		return seen, err
	}
	return seen, outcome.CheckFailure(j.Result, report.Fail)
}

// lastReceipt returns the zero value if the target has none that can be read.
func lastReceipt(j *engine.Job) state.Receipt {
	if stored, _ := j.Home().Receipt(j.Name()); stored != nil {
		return *stored
	}
	return state.Receipt{}
}
