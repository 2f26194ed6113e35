package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Cleanup removes what dead runs left behind, and only that. It needs no doctor,
// since a full disk may be the very thing that it is to cure.
func (e *Engine) Cleanup(ctx context.Context, selection Selection, dryRun bool) report.Report {
	return e.across(ctx, selection, cleanupAction(dryRun))
}

func cleanupAction(dryRun bool) action {
	return action{
		name: "cleanup", mode: mutatingUnless(dryRun), params: fmt.Sprintf("dry_run=%t", dryRun),
		classify: func(j *job) error {
			if j.addClasses(capability.RemoteExecute); !j.traits.Sandbox {
				j.use("cleanup")
			}
			return nil
		},
		execute: func(ctx context.Context, j *job, conn lane.Conn) error {
			// Listed first: a run that dies during the sweep keeps its lease.
			dead := j.deadLeases()
			err := j.removeLeftovers(ctx, conn, !dryRun)
			for _, lease := range dead {
				if err == nil && !dryRun && lease.Target == j.result.Target {
					j.Home.DropLease(lease.ID)
				}
			}
			return err
		},
		conclude: func(j *job, err error) error {
			// A half-applied workspace need not wait for its backend to come back.
			if err != nil && j.allowed && !dryRun {
				for _, folder := range j.deadRunFolders() {
					j.rollBack(folder)
				}
			}
			return err
		},
	}
}

func (j *job) removeLeftovers(ctx context.Context, conn lane.Conn, remove bool) error {
	if sweeper, ok := conn.(lane.Sweeper); ok {
		return j.sweep(ctx, sweeper, remove)
	}
	input := "list"
	if remove {
		input = "remove"
	}
	if _, err := j.examine(ctx, conn, "cleanup", input); err != nil {
		return err
	}
	return checkFailure(j.result.Target, j.result.Checks, report.Fail)
}

// sweep reports the sandboxes of dead runs, and removes them if asked to.
func (j *job) sweep(ctx context.Context, sweeper lane.Sweeper, remove bool) error {
	sweeper = &withRunFolders{Sweeper: sweeper, job: j}
	found, err := sweeper.Leftovers(ctx)
	if err != nil {
		return err
	}
	var names []string
	var failure error
	for _, leftover := range slices.DeleteFunc(found, func(l lane.Leftover) bool { return j.Home.Live(l.RunID) }) {
		if remove {
			if err := j.sweepOne(ctx, sweeper, leftover); err != nil {
				failure = j.unconfirmed(failure, leftover.ID+" was not seen to be gone: "+err.Error())
				continue
			}
		}
		names = append(names, fmt.Sprintf("%s (%v old)", leftover.ID, targets.Duration(time.Since(leftover.Created).Round(time.Second))))
	}
	switch list := strings.Join(names, ", "); {
	case list != "" && remove:
		j.result.Checks = append(j.result.Checks, fault.Passed("leftovers", "removed %s", list))
	case list != "":
		j.result.Checks = append(j.result.Checks, fault.Warned("leftovers", fault.Ours("cleanup %s", j.result.Target), "dead runs left %s", list))
	case failure == nil:
		j.result.Checks = append(j.result.Checks, fault.Passed("leftovers", "nothing was left behind"))
	}
	return failure
}

func (j *job) sweepOne(ctx context.Context, sweeper lane.Sweeper, leftover lane.Leftover) error {
	defer lane.Pause(ctx)()
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	return sweeper.Sweep(ctx, leftover)
}
