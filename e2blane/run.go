package e2blane

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	workspaceDir = "/workspace"
	outDir       = "/out"
	createTime   = time.Minute
	transferTime = 2 * time.Minute // for one folder
)

// The scripts are constants: a caller's words reach them only as "$@".
const (
	prepareScript = `mkdir -p /workspace /out 2>/dev/null || sudo -n install -d -o "$(id -u)" /workspace /out`
	// envd reports no end while a child holds the output, so the command's process group is ended after it.
	startScript = `cd "$0" || exit 125
command -v setsid >/dev/null || exec "$@"
exec 3<&0
setsid /bin/sh -c 'exec "$@"' sh "$@" <&3 3<&- &
exec 3<&- <&- 2>/dev/null
wait $!
status=$?
kill -9 -$!
exit $status`
)

func shell(script string, arguments ...string) process {
	return process{Cmd: "/bin/sh", Args: append([]string{"-c", script}, arguments...)}
}

func (c *conn) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	if c.agent == nil {
		if err := c.create(ctx, limits.For(c.target).Lifetime); err != nil {
			return lane.Exit{}, err
		}
	}
	argv := lane.LoaderArgv(probe, streams.Grants...)
	// The slack lets a probe that ran out of time tidy up and say so.
	exit, err := c.agent.exec(ctx, "run the probe", process{Cmd: argv[0], Args: argv[1:]}, max(lane.Remaining(ctx), 0)+10*time.Second, streams)
	if errors.Is(err, errPastLimit) {
		err = fault.New(report.ProbeTimeout, fault.Ours("smoke %s --timeout 2m", c.target.Name), "the probe did not end in time")
	}
	return exit, err
}

func (c *conn) Run(ctx context.Context, command lane.Command, streams lane.Streams) (lane.Exit, error) {
	work, err := c.processFor(command)
	if err == nil {
		err = transfer.CheckWorkspace(command.Workspace, "E2B")
	}
	if err != nil {
		return lane.Exit{}, err
	}
	exit, err := c.run(ctx, command, work, streams)
	if err != nil && ctx.Err() != nil {
		return exit, ctx.Err()
	}
	return exit, err
}

// run stops the caller's clock for all but the command itself; the other steps have limits of their own.
func (c *conn) run(ctx context.Context, command lane.Command, work process, streams lane.Streams) (lane.Exit, error) {
	// Should we die, a short command is not billed for the whole lifetime.
	lifetime := min(limits.For(c.target).Lifetime, command.Timeout+3*transferTime)
	expires := time.Now().Add(lifetime)
	resume := lane.Pause(ctx)
	err := c.prepare(ctx, command, lifetime)
	resume()
	if err != nil {
		return lane.Exit{}, err
	}
	deadline := time.Now().Add(command.Timeout)
	exit, err := c.agent.exec(ctx, "run the command", work, command.Timeout, streams)
	wasEnded := err != nil || exit.Code == exitKilled
	if errors.Is(err, errPastLimit) || wasEnded && (time.Now().After(expires) || time.Now().After(deadline)) {
		return lane.Exit{Code: exitKilled, Cause: lane.CauseTime}, nil
	}
	if err != nil {
		return lane.Exit{}, err
	}
	defer lane.Pause(ctx)()
	if command.Out != "" {
		err = c.download(ctx, "$OUT", outDir, command.Out)
	}
	if err == nil && command.Workspace != "" {
		err = c.download(ctx, "the workspace", workspaceDir, command.Workspace)
	}
	return exit, transfer.AfterExit(exit.Code, err)
}

// processFor refuses what the lane can't enforce or carry, before anything is billed.
func (c *conn) processFor(command lane.Command) (process, error) {
	refuse := func(format string, args ...any) (process, error) {
		return process{}, fault.New(report.PolicyDenied, fault.Ours("run --help"), format, args...)
	}
	start := "/tmp"
	if command.Workspace != "" {
		start = workspaceDir
	}
	work := shell(startScript, append([]string{start}, command.Argv...)...)
	work.Envs = map[string]string{}
	if command.Out != "" {
		work.Envs["OUT"] = outDir
	}
	for _, variable := range slices.Concat(command.Env, command.Secrets) {
		work.Envs[variable.Name] = variable.Value
	}
	texts := slices.AppendSeq(slices.Clone(command.Argv), maps.Values(work.Envs))
	switch lifetime := limits.For(c.target).Lifetime; {
	case len(command.Argv) == 0 || strings.HasPrefix(command.Argv[0], "-"):
		return refuse("the command must start with a program's name, and that not with a dash")
	case len(command.AllowHosts) > 0:
		return refuse("the e2b backend opens the network to no host")
	case command.Timeout <= 0 || command.Timeout > lifetime:
		return refuse("the timeout must be above zero, and within the sandbox's lifetime of %v", units.Duration(lifetime))
	case slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) || strings.ContainsRune(text, 0) }):
		return refuse("E2B takes only UTF-8 text in arguments and variables")
	case slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, c.key.Value) }):
		return refuse("an argument or a variable holds E2B's own key, which never enters a sandbox")
	}
	return work, nil
}

func (c *conn) prepare(ctx context.Context, command lane.Command, lifetime time.Duration) error {
	creating, cancel := context.WithTimeout(ctx, createTime)
	defer cancel()
	if err := c.create(creating, lifetime); err != nil || command.Workspace+command.Out == "" {
		return err
	}
	if err := c.runHelper(ctx, "make its folders", shell(prepareScript), nil, io.Discard); err != nil || command.Workspace == "" {
		return err
	}
	c.lane.env.Progress(c.target.Name, "uploading the workspace")
	return transfer.Send(command.Workspace, inputChunk, func(archive io.Reader) error {
		return c.runHelper(ctx, "unpack the workspace", shell(transfer.UnpackScript, workspaceDir), archive, io.Discard)
	})
}

func (c *conn) download(ctx context.Context, what, remote, local string) error {
	c.lane.env.Progress(c.target.Name, "fetching "+what)
	return transfer.Fetch(ctx, what, local, func(ctx context.Context, archive io.Writer) error {
		return c.runHelper(ctx, "pack "+what, shell(transfer.PackScript, remote), nil, archive)
	})
}

func (c *conn) runHelper(ctx context.Context, step string, helper process, stdin io.Reader, stdout io.Writer) error {
	var complaint strings.Builder
	stderr := redact.NewLimitedWriter(&complaint, 1<<10)
	exit, err := c.agent.exec(ctx, step, helper, transferTime, lane.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	stderr.Close()
	switch {
	case errors.Is(err, errPastLimit):
		return c.client.Unavailable("the sandbox took over %v to %s: the folder is too large for this connection, or E2B is silent", units.Duration(transferTime), step)
	case err == nil && exit.Code != 0:
		return c.client.Unavailable("the sandbox could not %s (exit %d): %s", step, exit.Code, c.client.Quote(complaint.String()))
	}
	return err
}
