package cloud

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	workspaceDir = "/workspace"
	outDir       = "/out"
	// InputChunk is large, since each write to a process's input is a round trip.
	InputChunk = 512 << 10
	// probeSlack lets a probe that ran out of time tidy up and say so.
	probeSlack = 10 * time.Second
	stopTime   = 5 * time.Second
)

// Shell is the command line of a script. Scripts are constants: a caller's words reach them only as arguments.
func Shell(script string, arguments ...string) []string {
	return append([]string{"/bin/sh", "-c", script}, arguments...)
}

// Probe runs a probe. The first one starts the sandbox.
func (d *Driver) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	if !d.ready {
		if err := d.Start(ctx, cmp.Or(d.provider.ProbeLifetime, d.lifetime()), nil); err != nil {
			return lane.Exit{}, err
		}
	}
	exit, err := d.service.Exec(ctx, Process{
		Kind:  Probe,
		Step:  "run the probe",
		Argv:  lane.LoaderArgv(probe, streams.Grants...),
		Limit: max(lane.Remaining(ctx), 0) + probeSlack,
	}, streams)
	if errors.Is(err, ErrPastLimit) {
		next := fault.Ours("smoke %s --timeout 2m", d.target.Name)
		return exit, fault.New(report.ProbeTimeout, next, "the probe did not end in time")
	}
	return exit, err
}

// Run runs a command in a sandbox of its own, and fetches what it left.
func (d *Driver) Run(ctx context.Context, command lane.Command, streams lane.Streams) (lane.Exit, error) {
	if err := d.admit(command); err != nil {
		return lane.Exit{}, err
	}
	exit, err := d.run(ctx, command, streams)
	if d.ready {
		// Only this ends the whole process tree. Close confirms it.
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
		defer cancel()
		d.service.Stop(stopping)
	}
	if err != nil && ctx.Err() != nil {
		return exit, ctx.Err()
	}
	return exit, err
}

// run stops the caller's clock for all but the command itself. The other steps have limits of their own.
func (d *Driver) run(ctx context.Context, command lane.Command, streams lane.Streams) (lane.Exit, error) {
	resume := lane.Pause(ctx)
	err := d.prepare(ctx, command)
	resume()
	if err != nil {
		return lane.Exit{}, err
	}

	started := time.Now()
	exit, err := d.service.Exec(ctx, processOf(command), streams)
	// A provider may show a timeout as any error, or as a kill, so our own clock tells it too.
	wasEnded := err != nil || exit.Code == ExitKilled
	ranOut := wasEnded && time.Since(started) >= command.Timeout
	if ranOut || errors.Is(err, ErrPastLimit) {
		return lane.Exit{Code: ExitKilled, Cause: lane.CauseTime}, nil
	}
	if err != nil {
		return lane.Exit{}, err
	}

	defer lane.Pause(ctx)()
	if command.Out != "" {
		err = d.download(ctx, "$OUT", outDir, command.Out)
	}
	if err == nil && command.Workspace != "" {
		err = d.download(ctx, "the workspace", workspaceDir, command.Workspace)
	}
	return exit, transfer.AfterExit(exit.Code, err)
}

func processOf(command lane.Command) Process {
	work := Process{
		Kind: Command, Step: "run the command",
		Argv: command.Argv, Dir: "/tmp", Env: map[string]string{}, Limit: command.Timeout,
	}
	if command.Workspace != "" {
		work.Dir = workspaceDir
	}
	if command.Out != "" {
		work.Env["OUT"] = outDir
	}
	for _, variable := range slices.Concat(command.Env, command.Secrets) {
		work.Env[variable.Name] = variable.Value
	}
	return work
}

// prepare starts the sandbox, makes its folders and uploads the workspace.
func (d *Driver) prepare(ctx context.Context, command lane.Command) error {
	if err := d.startFor(ctx, command); err != nil {
		return err
	}
	needsFolders := command.Workspace != "" || command.Out != ""
	if needsFolders && d.provider.PrepareScript != "" {
		if err := d.runHelper(ctx, "make its folders", Shell(d.provider.PrepareScript), nil, io.Discard); err != nil {
			return err
		}
	}
	if command.Workspace == "" {
		return nil
	}
	d.env.Progress(d.target.Name, "uploading the workspace")
	return transfer.Send(command.Workspace, InputChunk, func(archive io.Reader) error {
		unpack := Shell(d.provider.UnpackScript, workspaceDir)
		return d.runHelper(ctx, "upload the workspace", unpack, archive, io.Discard)
	})
}

func (d *Driver) startFor(ctx context.Context, command lane.Command) error {
	if d.provider.CreateTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.provider.CreateTime)
		defer cancel()
	}
	// Should we die, a short command is not billed for the whole lifetime.
	needed := WholeSeconds(command.Timeout + 3*d.provider.TransferTime)
	return d.Start(ctx, min(d.lifetime(), needed), command.AllowHosts)
}

// download replaces what a local folder holds, unless anything goes wrong.
func (d *Driver) download(ctx context.Context, what, remote, local string) error {
	d.env.Progress(d.target.Name, "fetching "+what)
	return transfer.Fetch(ctx, what, local, func(ctx context.Context, archive io.Writer) error {
		pack := Shell(cmp.Or(d.provider.PackScript, transfer.PackScript), remote)
		return d.runHelper(ctx, "fetch "+what, pack, nil, archive)
	})
}

func (d *Driver) runHelper(ctx context.Context, step string, argv []string, stdin io.Reader, stdout io.Writer) error {
	var complaint strings.Builder
	stderr := redact.NewLimitedWriter(&complaint, 1<<10)
	helper := Process{Kind: Helper, Step: step, Argv: argv, Limit: d.provider.TransferTime}
	started := time.Now()
	exit, err := d.service.Exec(ctx, helper, lane.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	stderr.Close()
	switch {
	case errors.Is(err, ErrPastLimit), err != nil && time.Since(started) >= helper.Limit:
		return fault.New(report.BackendUnavailable, fault.Ours("smoke %s --doctor", d.target.Name),
			"it took over %v to %s: the folder is too large for this connection, or %s is silent",
			units.Duration(helper.Limit), step, d.provider.Name)
	case err != nil:
		return err
	case exit.Code != 0:
		failure := fault.New(report.BackendUnavailable, fault.Ours("show %s", d.target.Name),
			"the sandbox could not %s (exit %d): %s", step, exit.Code, d.service.Quote(complaint.String()))
		failure.Retriable = false
		return failure
	}
	return nil
}
