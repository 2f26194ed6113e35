package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/report"
)

// The lane enforces the timeout. We cancel the run ourselves only if the lane is this late.
const timeoutGrace = 90 * time.Second

// execute copies the workspace, runs the command, and collects what it left.
func (r *guardedRun) execute(ctx context.Context, j *engine.Job, session *engine.Session) (err error) {
	defer lane.Pause(ctx)() // The job's budget is only for connecting.
	if err := r.fetchSecrets(ctx); err != nil {
		return err
	}
	command := lane.Command{
		Argv:       r.argv(),
		Secrets:    r.secrets,
		Env:        r.variables,
		AllowHosts: r.AllowHosts,
		Timeout:    r.Timeout,
	}
	folder := runs.For(j.Home(), j.Name(), j.RunID())
	defer func() {
		if left := folder.Remove(); left != nil {
			err = j.Unconfirmed(err, r.clean("the run's folder is still there: "+left.Error()))
		}
	}()
	// gate kill can stop the run at any point before the final renames of an apply.
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	go r.watchForKill(ctx, halt)
	defer func() {
		reason, halted := errors.AsType[*report.Error](context.Cause(ctx))
		if halted && err != nil && !fault.Is(err, report.CleanupUnconfirmed) {
			err = reason
		}
	}()

	copied, err := r.prepareFolders(ctx, folder, &command)
	if err != nil {
		return err
	}
	doneWithCache, err := r.useCache(ctx, &command, copied)
	if err != nil {
		return err
	}
	exit, err := r.runCommand(ctx, halt, session, folder, command)
	doneWithCache()
	r.noteUnreadInput()
	if err != nil {
		return err
	}
	if exit.Cause != "" {
		return r.explainLimit(exit.Cause)
	}
	// A kill that came since the last look must not let anything land.
	r.checkKill(halt)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return r.collect(ctx, folder, copied)
}

// prepareFolders makes the folders that the command was promised, and no others.
func (r *guardedRun) prepareFolders(
	ctx context.Context, folder runs.Folder, command *lane.Command,
) (copied *changes.Copy, err error) {
	if command.Mounts, err = r.coveredMounts(ctx, folder); err != nil {
		return nil, err
	}
	if r.Out != "" {
		command.Out = folder.Out()
		if err := os.MkdirAll(command.Out, 0o700); err != nil {
			return nil, state.Unavailable(command.Out, err)
		}
	}
	if r.Workspace == "" {
		return nil, nil
	}
	command.Workspace = folder.Workspace()
	if copied, err = r.copyWorkspace(ctx, folder); err != nil {
		return nil, err
	}
	if backend.Of(r.job.Target().Backend).LocalFolders && r.usesVirtualenv(copied) {
		command.WorkspaceAlias = r.Workspace
	}
	return copied, nil
}

// runCommand returns when the command's processes and its proxy have all ended.
func (r *guardedRun) runCommand(
	ctx context.Context, halt context.CancelCauseFunc, session *engine.Session, folder runs.Folder, command lane.Command,
) (lane.Exit, error) {
	if len(r.hosts) > 0 && backend.Of(r.job.Target().Backend).Egress == backend.OurProxy {
		command.Proxy = filepath.Join(folder.Dir, "proxy", "egress.sock")
		stop, err := r.serveEgress(command.Proxy, halt)
		if err != nil {
			return lane.Exit{}, err
		}
		defer stop()
	}
	conn, err := session.Conn()
	if err != nil {
		return lane.Exit{}, err
	}
	runner, ok := conn.(lane.Runner)
	if !ok {
		return lane.Exit{}, fault.New(report.PolicyDenied, fault.Ours("add sandbox --backend local"),
			"the %s backend runs no commands", r.job.Target().Backend)
	}
	r.job.Progress("running")
	running, cancel := lane.WithBudget(ctx, r.Timeout+timeoutGrace)
	defer cancel()
	stdout, stderr := r.newOutput(r.Stdout), r.newOutput(r.Stderr)
	began := time.Now()
	exit, err := runner.Run(running, command, lane.Streams{Stdin: r.Stdin, Stdout: stdout, Stderr: stderr})
	r.report.DurationMS = time.Since(began).Milliseconds()
	var cut [2]bool
	r.report.Stdout, cut[0] = stdout.finish()
	r.report.Stderr, cut[1] = stderr.finish()
	r.report.Truncated = cut[0] || cut[1]
	pastGrace := errors.Is(err, context.DeadlineExceeded) ||
		(errors.Is(err, context.Canceled) && lane.TimedOut(running))
	switch {
	case ctx.Err() != nil && !fault.Is(err, report.CleanupUnconfirmed):
		return exit, ctx.Err()
	case exit.Cause == lane.CauseTime, pastGrace:
		return lane.Exit{Cause: lane.CauseTime}, nil
	case err == nil:
		r.report.ExitCode = exit.Code
	}
	return exit, err
}

// noteUnreadInput is no warning, since CI jobs and scripts often leave input on stdin.
func (r *guardedRun) noteUnreadInput() {
	if r.Stdin == nil && r.InputWaits != nil && r.InputWaits() {
		r.job.AddChecks(report.Check{
			ID: "stdin", Status: report.Skip, Source: report.Client,
			Summary: "the input on stdin was not passed on; --stdin passes it",
		})
	}
}

// explainLimit names the cap that ended the command. What such a command left is not read.
func (r *guardedRun) explainLimit(cause string) error {
	target := r.job.Target()
	caps := limits.For(target)
	double := func(size units.Size) string { return strings.ReplaceAll(min(2*size, 1<<40).String(), " ", "") }
	ended := func(setting, what string) error {
		return fault.New(report.CommandFailed, fault.Ours("set %s %s", target.Name, setting),
			"the command was ended at its cap on %s%s", what, r.untouched())
	}
	switch cause {
	case lane.CauseTime:
		r.report.TimedOut, r.report.ExitCode = true, report.ExitTimedOut
		return fault.New(report.CommandTimeout, r.longerTimeout(),
			"the command and all that it started were ended after %v%s", units.Duration(r.Timeout), r.untouched())
	case lane.CauseMemory:
		if target.Memory == 0 && caps.Memory < 512<<20 {
			return ended("memory=1GiB", "memory") // Twice a small default is still too little for most commands.
		}
		return ended("memory="+double(caps.Memory), "memory")
	case lane.CauseProcesses:
		return ended("processes="+strconv.Itoa(min(2*caps.Processes, 1<<16)), "processes")
	}
	return ended("scratch="+double(caps.Scratch), "disk space")
}

func (r *guardedRun) untouched() string {
	if r.Workspace == "" || r.report.Applied {
		return ""
	}
	return "; the workspace is untouched"
}
