package check

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// withDeclared adds to a plan what the target's declared checks need.
func withDeclared(plan engine.Plan, j *engine.Job) engine.Plan {
	checks := j.Target().Checks
	if declared.Ask(checks).Input != "" {
		plan.Probes = append(slices.Clip(plan.Probes), "declared")
	}
	plan.Classes = append(plan.Classes, declared.Classes(checks)...)
	return plan
}

// startDeclared asks the target's declared checks. The function that it returns waits
// for the answers, and adds the outcomes to the result.
func startDeclared(ctx context.Context, j *engine.Job, session *engine.Session) (finish func() error) {
	_, checks := declared.SplitObjects(j.Target().Checks)
	wait := func() (lane.Examination, error) { return lane.Examination{}, nil }
	if questions := declared.Ask(checks).Input; questions != "" {
		wait = session.Start(ctx, "declared", questions)
	}
	return func() error {
		seen, err := wait()
		if err != nil {
			// The error stands for all the unanswered checks.
			checks = declared.WithoutQuestions(checks)
		}
		j.AddChecks(judgeDeclared(checks, j, session, seen)...)
		return err
	}
}

func judgeDeclared(
	checks []declared.Check, j *engine.Job, session *engine.Session, seen lane.Examination,
) []report.Check {
	answers := seen.Answers()
	answers.Target, answers.Logs, answers.Offers = j.Name(), j.Target().Logs, session.Offers()
	return declared.Judge(checks, answers)
}

// doctorAsksDeclared is false for a lane whose doctor must start nothing. Its smoke asks instead.
func doctorAsksDeclared(j *engine.Job) bool { return len(j.Traits().Doctor) > 0 }

const leftToSmoke = "smoke asks this, since doctor starts no sandbox here"

// isLeftToSmoke holds even once a waiver has put its words in front.
func isLeftToSmoke(check report.Check) bool {
	return check.Declared && check.Status == report.Skip && strings.HasSuffix(check.Summary, leftToSmoke)
}

func skipDeclared(j *engine.Job) {
	_, probed := declared.SplitObjects(j.Target().Checks)
	for _, check := range probed {
		skipped := fault.Passed(check.ID, leftToSmoke)
		skipped.Status = report.Skip
		skipped.Declared = true
		j.AddChecks(skipped)
	}
}

func applyWaivers(j *engine.Job) { declared.Waive(j.Result.Checks, j.Target().Waivers, time.Now()) }

// verdictOf is the error for a result's checks. A service may still be starting,
// so it is retriable if only declared checks are at fault.
func verdictOf(result report.Result, strict bool) error {
	err := outcome.CheckFailure(result, report.Fail)
	if err == nil && strict {
		err = outcome.CheckFailure(result, report.Warn)
	}
	if err == nil {
		return nil
	}
	failure := fault.From(err)
	isHostsFault := func(check report.Check) bool {
		return !check.Declared && (check.Status == report.Fail || (strict && check.Status == report.Warn))
	}
	if !slices.ContainsFunc(result.Checks, isHostsFault) {
		failure.Retriable = true
		failure.Cause = outcome.ErrOnlyDeclared
	}
	return failure
}
