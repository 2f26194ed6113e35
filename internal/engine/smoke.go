package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/report"
)

// SmokeOptions tune a smoke.
type SmokeOptions struct {
	Doctor bool // run a doctor first, on the same connection
	DryRun bool
}

// Smoke makes a bounded change on each target, and proves that it was undone.
func (e *Engine) Smoke(ctx context.Context, selection Selection, options SmokeOptions) report.Report {
	return e.across(ctx, selection, smokeAction(options))
}

func smokeAction(options SmokeOptions) action {
	return action{
		name: "smoke", mode: mutatingUnless(options.DryRun), guarded: true, doctorFirst: options.Doctor,
		params: fmt.Sprintf("doctor=%t dry_run=%t", options.Doctor, options.DryRun),
		classify: func(j *job) error {
			j.use(j.traits.Smoke...)
			if options.Doctor {
				j.use(slices.DeleteFunc(slices.Clone(j.traits.Doctor), func(id string) bool { return slices.Contains(j.traits.Smoke, id) })...)
			}
			return nil
		},
		execute: executeSmoke,
		conclude: func(j *job, err error) error {
			// A doctor that could not even connect has failed too.
			if options.Doctor && !options.DryRun && j.allowed && err != nil {
				j.saveReceipt(err)
			}
			return j.markOutcome(err)
		},
	}
}

func mutatingUnless(dryRun bool) report.Mode {
	if dryRun {
		return report.DryRun
	}
	return report.Mutating
}

func executeSmoke(ctx context.Context, j *job, conn lane.Conn) error {
	for _, id := range j.traits.Smoke {
		seen, err := j.examine(ctx, conn, id, "")
		if err == nil {
			err = checkFailure(j.result.Target, j.result.Checks, report.Fail)
		}
		if id == "smoke" && !j.traits.Sandbox {
			err = j.confirmFolderGone(seen, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *job) confirmFolderGone(seen lane.Examination, failure error) error {
	if gone, _ := seen.Facts.Get("gone"); gone == "yes" || seen.Untouched {
		j.result.Cleanup = report.Confirmed
		return failure
	}
	folder, named := seen.Facts.Get("folder")
	if !named {
		folder = "a temp folder spark-remote-" + j.spec.RunID + "-*"
	}
	return j.unconfirmed(failure, folder+" was not seen to be gone")
}
