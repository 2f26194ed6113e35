package engine

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/gate"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/net/egress"
	"github.com/spark-remote/spark-remote/internal/policy"
	"github.com/spark-remote/spark-remote/internal/store/approval"
	"github.com/spark-remote/spark-remote/report"
)

// DefaultRunTimeout is how long a command may run, unless its sandbox's lifetime is shorter.
const DefaultRunTimeout = 5 * time.Minute

// RunOptions are what a caller proposes. None of it grants anything.
type RunOptions struct {
	Argv  []string
	Shell bool // Argv, joined by spaces, is a script for sh

	Workspace  string
	Apply      bool
	Out        string
	AllowHosts []string
	Secrets    []string      // names in the keyring
	Timeout    time.Duration // 0 is the default
	DryRun     bool

	// Stdout and Stderr, if not nil, get the redacted output as it comes.
	Stdout, Stderr io.Writer
	// Confirm puts an ask to a person. If it is nil, a request is left instead.
	Confirm Confirm
}

// A Confirm shows a person what would happen, and reports whether they agree.
type Confirm func(ctx context.Context, lines []string) (bool, error)

// A guardedRun is one proposal on its way through a job.
type guardedRun struct {
	RunOptions // with real, absolute folders
	*job
	rules    policy.Policy
	hosts    egress.List
	realHome string
	gate     *gate.Gate
	verdict  gate.Verdict

	// crossings are why a person must agree, and grant is the signature that does.
	crossings []approval.Crossing
	grant     *approval.Grant

	secrets []lane.Secret
	outcome report.Run
	echoing sync.WaitGroup
}

// Run executes a command in a sandbox, if the gate, the manifest and a fresh
// doctor all allow it.
func (e *Engine) Run(ctx context.Context, name string, options RunOptions) report.Report {
	r := &guardedRun{RunOptions: options, outcome: report.Run{ExitCode: report.ExitUnknown, Changes: []report.Change{}}}
	// A stalled reader of the output delays only this return, and never the cleanup.
	defer r.echoing.Wait()
	return e.across(ctx, Selection{Names: []string{name}}, action{
		name: "run", mode: mutatingUnless(options.DryRun), guarded: true,
		classify: r.classify, amendPlan: r.amendPlan, permit: r.permit, execute: r.execute, conclude: r.conclude,
	})
}

// conclude fills in the run object, which every result has, whatever stopped it.
func (r *guardedRun) conclude(j *job, err error) error {
	j.result.Run = &r.outcome
	if err == nil {
		return nil
	}
	failure := fault.From(err)
	failure.Message = r.clean(failure.Message)
	if failure.Code == report.Interrupted && r.job != nil {
		failure.Next = r.again(nil)
	}
	if r.outcome.Reason = cleanLine(shortenHome(failure.Message)); isRefusal(failure.Code) && r.outcome.ExitCode == report.ExitUnknown {
		r.outcome.Denied, r.outcome.ExitCode = true, report.ExitDenied
	}
	return failure
}

// The exit statuses that run keeps for itself, as timeout and env do.
const (
	statusTimedOut = 124
	statusOurFault = 125
	statusRefused  = 126
)

func runExitStatus(r report.Report) int {
	if r.Error != nil {
		return runStatusOf(r.Error, nil)
	}
	return runStatusOf(r.Results[0].Error, r.Results[0].Run)
}

func runStatusOf(err *report.Error, run *report.Run) int {
	switch {
	case err == nil || err.Code == report.Interrupted:
		return exitStatusOf(err)
	case isRefusal(err.Code):
		return statusRefused
	case err.Code == report.CommandTimeout:
		return statusTimedOut
	case err.Code == report.CommandFailed && run.ExitCode > 0 && run.ExitCode < 256:
		return run.ExitCode
	}
	return statusOurFault
}
