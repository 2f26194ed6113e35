package check

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/report"
)

// SmokeOptions tune a smoke.
type SmokeOptions struct {
	Doctor bool // run a doctor first, on the same connection
	DryRun bool
	// Confirm asks a person about a costly sandbox. If it is nil, a request is left for an approver.
	Confirm engine.Confirm
}

// Smoke makes a bounded change on a target, and proves that it was undone.
func Smoke(options SmokeOptions) engine.Command {
	options.Confirm = oneAtATime(options.Confirm)
	return engine.Command{
		Name: "smoke", Mode: engine.MutatingUnless(options.DryRun),
		Params: fmt.Sprintf("doctor=%t dry_run=%t", options.Doctor, options.DryRun),
		Action: func(ctx context.Context, j *engine.Job) error {
			err := j.Conclude(ctx, smoke(ctx, j, options))
			if !options.DryRun {
				j.SetUnfinished(err != nil)
			}
			return err
		},
	}
}

// oneAtATime keeps the questions of a fleet apart.
func oneAtATime(confirm engine.Confirm) engine.Confirm {
	if confirm == nil {
		return nil
	}
	var turn sync.Mutex
	return func(ctx context.Context, lines []string) (bool, error) {
		turn.Lock()
		defer turn.Unlock()
		return confirm(ctx, lines)
	}
}

func planSmoke(j *engine.Job, options SmokeOptions) engine.Plan {
	plan := engine.Plan{Probes: j.Traits().Smoke}
	if why := backend.Of(j.Target().Backend).RunsNothing; why != "" {
		plan.Unfit = fault.New(report.PolicyDenied, fault.Ours("doctor %s", j.Name()), "%s", why)
		return plan
	}
	if !doctorAsksDeclared(j) {
		plan = withDeclared(plan, j)
	}
	again := fault.Ours("smoke %s --doctor", j.Name())
	if j.Traits().ApprovalAboveUSD > 0 {
		plan.Approval = &engine.Approval{
			Action: approval.Action{Command: "spark-remote smoke"}, Confirm: options.Confirm, Again: again,
		}
	}
	if options.Doctor {
		plan.Freshness.Doctor = NewExamination(j).First()
	} else {
		plan.Freshness.WhenStale = &again
	}
	return plan
}

func smoke(ctx context.Context, j *engine.Job, options SmokeOptions) error {
	ctx, session, err := j.Connect(ctx, planSmoke(j, options))
	if err != nil {
		return err
	}
	for _, id := range j.Traits().Smoke {
		facts := j.Result.Facts
		seen, err := examineAndJudge(ctx, j, session, id, "")
		if id == "doctor" {
			// In a smoke it sees only the GPUs, so the other facts stand.
			facts.GPUs = j.Result.Facts.GPUs
			j.Result.Facts = facts
		}
		if id == "smoke" && !j.Traits().Sandbox {
			err = confirmFolderGone(j, seen, err)
		}
		if err != nil {
			return err
		}
	}
	if doctorAsksDeclared(j) {
		return nil
	}
	// A doctor before this one has listed them as skipped.
	j.Result.Checks = slices.DeleteFunc(j.Result.Checks, isLeftToSmoke)
	asked := len(j.Result.Checks)
	if err := startDeclared(ctx, j, session)(); err != nil {
		return err
	}
	declared.Waive(j.Result.Checks[asked:], j.Target().Waivers, time.Now())
	return verdictOf(j.Result, false)
}

func confirmFolderGone(j *engine.Job, seen lane.Examination, failure error) error {
	if gone, _ := seen.Facts.Get("gone"); gone == "yes" || seen.Untouched {
		j.Result.Cleanup = report.Confirmed
		return failure
	}
	folder, named := seen.Facts.Get("folder")
	if !named {
		folder = "a temp folder spark-remote-" + j.RunID() + "-*"
	}
	return j.Unconfirmed(failure, folder+" was not seen to be gone")
}
