// Package run is the action that executes a caller's command in a sandbox.
package run

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/report"
)

// DefaultTimeout is how long a command may run, unless its sandbox's lifetime is shorter.
const DefaultTimeout = 5 * time.Minute

// Options are what a caller proposes. None of it grants anything.
type Options struct {
	Argv  []string
	Shell bool // Argv, joined by spaces, is a script for sh

	Workspace  string
	Apply      bool
	Out        string
	AllowHosts []string
	Secrets    []string // names in the keyring
	SecretEnv  []string // names in our environment
	Env        []string // NAME=VALUE
	Include    []string // patterns of secret-looking files to copy
	Artifacts  []string // patterns of workspace files to pull
	Overwrite  bool
	Cache      bool
	Timeout    time.Duration // 0 is the default
	DryRun     bool
	Doctor     bool // run a doctor first, if the last one is stale

	// Stdin, if not nil, is passed on.
	Stdin io.Reader
	// InputWaits, if not nil, reports whether the caller's stdin holds something that nobody reads.
	InputWaits func() bool
	// Stdout and Stderr, if not nil, get the redacted output as it comes.
	Stdout, Stderr io.Writer
	// Confirm puts an ask to a person. If it is nil, a request is left instead.
	Confirm engine.Confirm
}

// A guardedRun is the action: one proposed command on its way through the pipeline.
type guardedRun struct {
	Options  // with real, absolute folders
	job      *engine.Job
	hosts    allowlist.List
	realHome string
	gate     *gate.Gate
	verdict  gate.Verdict

	mounts    []mounts.Folder
	variables []lane.Variable
	approved  approvedInputs

	secrets  []lane.Secret
	withheld []string // the artifacts that hold one
	report   report.Run
	echoing  sync.WaitGroup
}

// Run executes a command in a sandbox, if the gate, the manifest and a fresh
// doctor all allow it.
func Run(ctx context.Context, e *engine.Engine, name string, options Options) report.Report {
	r := &guardedRun{Options: options, report: report.Run{ExitCode: report.ExitUnknown, Changes: []report.Change{}}}
	// A stalled reader of the output delays only this return, and never the cleanup.
	defer r.echoing.Wait()
	return e.Perform(ctx, engine.Selection{Names: []string{name}}, engine.Command{
		Name: "run", Mode: engine.MutatingUnless(options.DryRun), Action: r.perform,
	})
}

func (r *guardedRun) perform(ctx context.Context, j *engine.Job) error {
	plan, unfit := r.plan(j)
	plan.Unfit = unfit
	connected, session, err := j.Connect(ctx, plan)
	if err == nil {
		err = r.execute(connected, j, session)
	}
	return r.finish(j, j.Conclude(ctx, err))
}

// finish fills in the run object, which every result has, whatever stopped it.
func (r *guardedRun) finish(j *engine.Job, err error) error {
	r.report.Request = j.Request()
	j.Result.Run = &r.report
	if err == nil {
		return nil
	}
	failure := fault.From(err)
	failure.Message = r.clean(failure.Message)
	if failure.Code == report.Interrupted && r.job != nil {
		failure.Next = r.again(nil)
	}
	r.report.Reason = outcome.CleanLine(outcome.ShortenHome(failure.Message))
	if outcome.IsRefusal(failure.Code) && r.report.ExitCode == report.ExitUnknown {
		r.report.Denied = true
		r.report.ExitCode = report.ExitDenied
	}
	return failure
}
