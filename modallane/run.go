package modallane

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	workspaceDir = "/workspace"
	outDir       = "/out"
	maxArgvBytes = 1 << 16 // Modal's limit
)

// The scripts are constants: a caller's words reach them only as "$@". Going
// through exec gives a missing program the usual status, 127.
const (
	startScript  = `mkdir -p /out "$0" && cd "$0" && exec "$@"`
	unpackScript = `rm -rf "$0" && mkdir "$0" && ` + transfer.UnpackScript
)

func (c *conn) Run(ctx context.Context, command lane.Command, streams lane.Streams) (lane.Exit, error) {
	size := sizeOf(c.target)
	if command.Timeout <= 0 {
		command.Timeout = size.lifetime
	}
	work, err := c.processFor(command, streams.Stdin == nil)
	if err != nil {
		return lane.Exit{}, err
	}
	domains, err := domainsFor(command.AllowHosts)
	if err != nil {
		return lane.Exit{}, err
	}
	if command.Timeout > size.lifetime {
		return lane.Exit{}, fault.New(report.PolicyDenied, c.longerLifetime(command.Timeout+time.Minute),
			"a timeout of %v is longer than the sandbox's lifetime, %v", units.Duration(command.Timeout), units.Duration(size.lifetime))
	}
	if err := transfer.CheckWorkspace(command.Workspace, "Modal"); err != nil {
		return lane.Exit{}, err
	}
	// Should we die, a short command is not billed for the whole lifetime.
	size.lifetime = min(size.lifetime, wholeSeconds(command.Timeout+3*c.lane.patience.transfer))

	exit, err := c.run(ctx, command, work, size, domains, streams)
	if c.sandbox != nil {
		// Only this ends the whole process tree. Close confirms it.
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		c.sandbox.Terminate(stopping, nil)
	}
	if err != nil && ctx.Err() != nil {
		return exit, ctx.Err()
	}
	return exit, err
}

// run stops the caller's clock for all but the command itself; the other steps
// have limits of their own.
func (c *conn) run(ctx context.Context, command lane.Command, work process, size size, domains []string, streams lane.Streams) (lane.Exit, error) {
	resume := lane.Pause(ctx)
	err := c.create(ctx, size, domains)
	if err == nil && command.Workspace != "" {
		err = c.upload(ctx, command.Workspace)
	}
	if resume(); err != nil {
		return lane.Exit{}, err
	}

	started := time.Now()
	exit, err := c.exec(ctx, work, streams)
	ended, hasEnded := errors.AsType[sandboxEnded](err)
	switch {
	case time.Since(started) >= work.limit && (err != nil || exit.Code == exitKilled), ended.status == pb.GenericResult_GENERIC_STATUS_TIMEOUT:
		return lane.Exit{Code: exitKilled, Cause: lane.CauseTime}, nil
	case hasEnded:
		return lane.Exit{}, c.explainEndDuringCommand(ended)
	case err != nil:
		return lane.Exit{}, c.explainWorker(ctx, "run the command", err)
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

// processFor refuses what Modal's protocol can't carry, before anything is billed.
func (c *conn) processFor(command lane.Command, noInput bool) (process, error) {
	refuse := func(format string, args ...any) (process, error) {
		return process{}, fault.New(report.PolicyDenied, fault.Ours("run --help"), format, args...)
	}
	work := process{env: map[string]string{}, limit: command.Timeout, mayLinger: true, noInput: noInput}
	script, start := startScript, "/tmp"
	if noInput {
		script += " </dev/null"
	}
	if command.Workspace != "" {
		start = workspaceDir
	}
	if command.Out != "" {
		work.env["OUT"] = outDir
	}
	work.argv = append([]string{"/bin/sh", "-c", script, start}, command.Argv...)
	switch {
	case len(command.Argv) == 0 || strings.HasPrefix(command.Argv[0], "-"):
		return refuse("the command must start with a program's name, and that not with a dash")
	case slices.ContainsFunc(command.Argv, notText):
		return refuse("Modal takes only UTF-8 arguments")
	case strings.Contains(strings.Join(command.Argv, " "), c.account.secret):
		return refuse("the command holds Modal's own token, which never enters a sandbox")
	case len(strings.Join(work.argv, "")) > maxArgvBytes:
		return refuse("Modal takes at most %d KiB of arguments; put the rest in a file of the workspace", maxArgvBytes>>10)
	}
	for _, secret := range slices.Concat(command.Env, command.Secrets) {
		switch {
		case secret.Name == idName, secret.Name == secretName, strings.Contains(secret.Value, c.account.secret):
			return refuse("the secret %s is Modal's own token, which never enters a sandbox", secret.Name)
		case notText(secret.Value):
			return refuse("the secret %s is not UTF-8 text, and Modal takes no other", secret.Name)
		}
		work.env[secret.Name] = secret.Value
	}
	return work, nil
}

func notText(value string) bool { return !utf8.ValidString(value) || strings.ContainsRune(value, 0) }

// domainsFor refuses what Modal's domain allowlist can't express: it matches the
// name in a TLS handshake on port 443. Its address allowlist would open every port.
func domainsFor(hosts []string) ([]string, error) {
	var domains []string
	for _, text := range hosts {
		host, err := allowlist.ParseHost(text)
		if _, isAddress := host.Address(); err != nil || isAddress || strings.Contains(host.String(), ":") {
			return nil, fault.New(report.PolicyDenied, fault.Ours("run --help"), "Modal can't limit a sandbox to %q: it allows only domain names, over TLS on port 443", text)
		}
		domains = append(domains, host.String())
	}
	return domains, nil
}

func (c *conn) upload(ctx context.Context, local string) error {
	c.lane.env.Progress(c.target.Name, "uploading the workspace")
	return transfer.Send(local, inputChunk, func(archive io.Reader) error {
		return c.transfer(ctx, "upload the workspace", unpackScript, workspaceDir, archive, io.Discard)
	})
}

// download replaces what a local folder holds, unless anything goes wrong.
func (c *conn) download(ctx context.Context, what, remote, local string) error {
	c.lane.env.Progress(c.target.Name, "fetching "+what)
	return transfer.Fetch(ctx, what, local, func(ctx context.Context, archive io.Writer) error {
		return c.transfer(ctx, "fetch "+what, transfer.PackScript, remote, nil, archive)
	})
}

// transfer runs one of the tar scripts on a folder of the sandbox.
func (c *conn) transfer(ctx context.Context, step, script, folder string, stdin io.Reader, stdout io.Writer) error {
	var complaint strings.Builder
	stderr := redact.NewLimitedWriter(&complaint, 1<<10)
	tar := process{argv: []string{"/bin/sh", "-c", script, folder}, limit: c.lane.patience.transfer, noInput: stdin == nil}
	started := time.Now()
	exit, err := c.exec(ctx, tar, lane.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	stderr.Close()
	if err != nil && time.Since(started) >= tar.limit {
		return fault.New(report.BackendUnavailable, fault.Ours("smoke %s --doctor", c.target.Name),
			"it took over %v to %s: the folder is too large for this connection, or the sandbox's worker is silent", units.Duration(tar.limit), step)
	} else if err != nil {
		return c.explainWorker(ctx, step, err)
	} else if exit.Code != 0 {
		failure := fault.New(report.BackendUnavailable, fault.Ours("show %s", c.target.Name),
			"the sandbox's tar could not %s (exit %d): %s", step, exit.Code, c.account.quote(complaint.String()))
		failure.Retriable = false
		return failure
	}
	return nil
}
