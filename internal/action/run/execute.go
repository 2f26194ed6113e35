package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/backend/limits"
	"github.com/spark-remote/spark-remote/internal/engine"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/store/changes"
	"github.com/spark-remote/spark-remote/internal/store/runs"
	"github.com/spark-remote/spark-remote/internal/store/secret"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// The lane enforces the timeout. We cancel the run ourselves only if the lane is this late.
const timeoutGrace = 90 * time.Second

// Execute copies the workspace, runs the command, and collects what it left.
func (r *guardedRun) Execute(ctx context.Context, j *engine.Job, session *engine.Session) (err error) {
	defer lane.Pause(ctx)() // The job's budget is only for connecting.
	if err := r.fetchSecrets(ctx); err != nil {
		return err
	}
	command := lane.Command{Argv: r.argv(), Secrets: r.secrets, AllowHosts: r.AllowHosts, Timeout: r.Timeout}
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
	exit, err := r.runCommand(ctx, halt, session, folder, command)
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

func (r *guardedRun) fetchSecrets(ctx context.Context) error {
	for _, name := range r.Secrets {
		value, found, err := secret.Get(ctx, name)
		switch {
		case err != nil:
			return err
		case !found:
			return fault.New(report.CredentialsMissing, fault.Ours("secret set %s", name),
				"the keyring holds no secret named %s", name)
		case !strings.Contains(redact.String(value, value), redacted):
			return fault.New(report.PolicyDenied, fault.Ours("secret set %s", name),
				"the secret %s is too short to be masked in the output; it needs a line of 6 characters or more", name)
		}
		r.secrets = append(r.secrets, lane.Secret{Name: name, Value: value})
	}
	return nil
}

// prepareFolders makes the folders that the command was promised, and no others.
func (r *guardedRun) prepareFolders(
	ctx context.Context, folder runs.Folder, command *lane.Command,
) (copied *changes.Copy, err error) {
	if r.Out != "" {
		command.Out = folder.Out()
		if err := os.MkdirAll(command.Out, 0o700); err != nil {
			return nil, state.Unavailable(command.Out, err)
		}
	}
	if r.Workspace == "" {
		return nil, nil
	}
	if err := r.repairWorkspace(); err != nil {
		return nil, err
	}
	r.job.Progress("copying the workspace")
	command.Workspace = filepath.Join(folder.Dir, "workspace")
	err = os.MkdirAll(folder.Dir, 0o700)
	if err == nil {
		copied, err = changes.Prepare(ctx, r.Workspace, command.Workspace, r.hiddenBelow(r.Workspace))
	}
	if err != nil {
		return nil, fault.New(report.StateUnavailable, fault.OnClient("df -h %s", fault.Tilde(r.job.Home().Dir)),
			"the workspace could not be copied, so nothing ran: %v", err)
	}
	for _, name := range copied.LeftOut {
		r.report.LeftOut = append(r.report.LeftOut, r.showName(name))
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
	// There is no stdin: it would be code that no gate read, or an upload that nobody asked for.
	exit, err := runner.Run(running, command, lane.Streams{Stdout: stdout, Stderr: stderr})
	r.report.DurationMS = time.Since(began).Milliseconds()
	var cut [2]bool
	r.report.Stdout, cut[0] = stdout.finish()
	r.report.Stderr, cut[1] = stderr.finish()
	r.report.Truncated = cut[0] || cut[1]
	pastGrace := errors.Is(err, context.DeadlineExceeded) || (errors.Is(err, context.Canceled) && lane.TimedOut(running))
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

// explainLimit names the cap that ended the command. What such a command left is not read.
func (r *guardedRun) explainLimit(cause string) error {
	target := r.job.Target()
	caps := limits.For(target)
	double := func(size targets.Size) string { return strings.ReplaceAll(min(2*size, 1<<40).String(), " ", "") }
	ended := func(setting, what string) error {
		return fault.New(report.CommandFailed, fault.Ours("set %s %s", target.Name, setting),
			"the command was ended at its cap on %s%s", what, r.untouched())
	}
	switch cause {
	case lane.CauseTime:
		r.report.TimedOut, r.report.ExitCode = true, report.ExitTimedOut
		return fault.New(report.CommandTimeout, r.longerTimeout(),
			"the command and all that it started were ended after %v%s", targets.Duration(r.Timeout), r.untouched())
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
	if r.Workspace == "" {
		return ""
	}
	return "; the workspace is untouched"
}

// repairWorkspace rolls back a dead run's unfinished apply, so that the command never sees half of it.
func (r *guardedRun) repairWorkspace() error {
	for _, folder := range runs.Dead(r.job.Home()) {
		workspace, err := changes.Pending(folder.Dir)
		overlaps := workspace != "" && (within(workspace, r.Workspace) || within(r.Workspace, workspace))
		// A record that can't be read may be about this workspace.
		if err == nil && !overlaps {
			continue
		}
		done, err := folder.RollBack()
		r.job.AddChecks(done...)
		if err != nil {
			return err
		}
	}
	return nil
}
