package vmlane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// transferTime is for the folders on their way in, and again on their way out.
const transferTime = 5 * time.Minute

var errTimeout = errors.New("the command's time is over")

// A phase is a part of a guest's life, as a message names it.
type phase string

const (
	booting   phase = "while it booted"
	preparing phase = "before the command started"
	running   phase = "during the command, so its outcome is unknown"
	returning phase = "after the command, so its results are lost"
)

func (c *conn) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	return c.Run(ctx, sandbox.ProbeCommand(ctx, c.target, probe, streams.Grants...), streams)
}

// room is how much the guest's files may take of its memory. The rest is for its kernel and the command.
func (c *conn) room() int64 { return roomIn(c.limits.Memory) }

func roomIn(memory units.Size) int64 { return (int64(memory) - 80<<20) * 3 / 4 }

func (c *conn) check(command lane.Command) error {
	err := cmp.Or(c.unfit, sandbox.Check(c.target, command), transfer.CheckWorkspace(command.Workspace, "a guest"))
	if err != nil {
		return err
	}
	if len(jobOf(command)) > maxFrame {
		return fault.New(report.PolicyDenied, fault.Ours("run --help"),
			"the arguments and variables are over 1 MiB together; put the rest in a file of the workspace")
	}
	needed := sizeInMemory(command.Workspace)
	if needed <= c.room() {
		return nil
	}
	enough := c.limits.Memory
	for roomIn(enough) < needed+needed/4 {
		enough *= 2
	}
	more := fmt.Sprintf("memory=%dMiB", enough>>20)
	return fault.New(report.PolicyDenied, fault.Ours("set %s %s", c.target.Name, more),
		"the workspace takes %v, and a guest with memory = %v has room for %v of files",
		units.Size(needed), c.limits.Memory, units.Size(c.room()))
}

func sizeInMemory(folder string) (total int64) {
	const page, inode = 4 << 10, 1 << 10
	// CheckWorkspace has already refused a folder that can't be read.
	tree.Walk(context.Background(), folder, func(entry tree.Entry) error {
		total += (entry.Size+page-1)/page*page + inode
		return nil
	})
	return total
}

// A visit is the conversation with one guest.
type visit struct {
	*conn
	command lane.Command
	phase   phase
	halt    context.CancelCauseFunc
	timer   *time.Timer
}

func (c *conn) Run(ctx context.Context, command lane.Command, streams lane.Streams) (lane.Exit, error) {
	if err := c.check(command); err != nil {
		return lane.Exit{}, err
	}
	alive, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	v := &visit{conn: c, command: command, halt: halt}
	m, err := c.start(command.Timeout+2*transferTime, halt)
	if err != nil {
		return lane.Exit{}, sandbox.Missing(fault.Ours("doctor %s -v", c.target.Name),
			"the monitor could not be started: %v", err)
	}
	// Every read and write ends with the monitor, so the deadlines need only end that.
	stopped := make(chan error, 1)
	go func() {
		select {
		case <-alive.Done():
		case <-m.exited:
		}
		stopped <- m.stop(c.target.Name)
	}()
	exit, err := v.converse(alive, m, streams)
	v.timer.Stop()
	reason := context.Cause(alive)
	if reason == context.Canceled {
		reason = nil
	}
	if errors.Is(err, errGuestGone) && reason == nil {
		sandbox.Sleep(alive, 100*time.Millisecond) // for the console's last words
	}
	halt(nil)
	if c.left = <-stopped; c.left != nil {
		return lane.Exit{}, c.left
	}
	m.console.trace(ctx)
	switch {
	case err == nil:
		return exit, nil
	case ctx.Err() != nil && v.phase == booting && lane.TimedOut(ctx):
		return lane.Exit{}, v.explain(errors.New("the guest had not spoken when time ran out"), m)
	case ctx.Err() != nil:
		return lane.Exit{}, ctx.Err()
	case reason == errTimeout:
		return lane.Exit{Code: sandbox.ExitKilled, Cause: lane.CauseTime}, nil
	}
	return lane.Exit{}, v.explain(cmp.Or(reason, err), m)
}

// enter begins a phase, which has a time limit of its own.
func (v *visit) enter(p phase, limit time.Duration, late error) {
	if v.timer != nil {
		v.timer.Stop()
	}
	v.phase, v.timer = p, time.AfterFunc(limit, func() { v.halt(late) })
}

func (v *visit) bootTime() time.Duration {
	if v.emulates() {
		return v.lane.emulatedBoot
	}
	return v.lane.kvmBoot
}

func (v *visit) converse(ctx context.Context, m *machine, streams lane.Streams) (lane.Exit, error) {
	began := time.Now()
	v.enter(booting, v.bootTime(), fmt.Errorf("the guest did not speak within %v", units.Duration(v.bootTime())))
	v.lane.env.Progress(v.target.Name, "booting")
	channel, err := m.connect()
	if err != nil {
		return lane.Exit{}, errGuestGone
	}
	defer channel.Close()
	defer context.AfterFunc(ctx, func() { channel.Close() })()
	s := newStream(channel)
	if err := s.awaitHello(v.lane.agent); err != nil {
		return lane.Exit{}, err
	}
	trace.Step(ctx, "the guest booted in %v", time.Since(began).Round(time.Millisecond))
	if err := v.prepare(ctx, s); err != nil {
		return lane.Exit{}, err
	}
	v.enter(running, v.command.Timeout, errTimeout)
	v.lane.env.Progress(v.target.Name, "running")
	go s.sendAll("in", streams.Stdin, "eof")
	output := lane.Streams{Stdout: cmp.Or(streams.Stdout, io.Discard), Stderr: cmp.Or(streams.Stderr, io.Discard)}
	exit, err := s.relay(output)
	if err != nil || exit.Cause != "" {
		return exit, err
	}
	return exit, v.fetchFolders(ctx, s, exit.Code)
}

func (v *visit) prepare(ctx context.Context, s stream) error {
	limit := v.bootTime()
	if v.command.Workspace != "" {
		defer lane.Pause(ctx)()
		limit = transferTime
	}
	v.enter(preparing, limit, fmt.Errorf("the guest was not ready within %v", units.Duration(limit)))
	err := s.send("job", jobOf(v.command))
	switch {
	case err != nil:
	case v.command.Workspace == "":
		err = s.send("go", nil)
	default:
		send := func(archive io.Reader) error { return s.sendAll("tar", archive, "go") }
		err = transfer.Send(v.command.Workspace, maxFrame, send)
	}
	if err == nil {
		_, _, err = s.next("ready")
	}
	return err
}

func (v *visit) fetchFolders(ctx context.Context, s stream, status int) error {
	defer lane.Pause(ctx)()
	v.enter(returning, transferTime, fmt.Errorf("the guest did not send its folders within %v",
		units.Duration(transferTime)))
	for _, f := range foldersOf(v.command) {
		var broken error
		err := transfer.Fetch(ctx, f.what, f.local, func(fetching context.Context, archive io.Writer) error {
			// An archive that is refused early must not leave us waiting for the rest.
			defer context.AfterFunc(fetching, func() { v.halt(nil) })()
			err := s.receiveArchive(archive)
			if fetching.Err() == nil {
				broken = err
			}
			return err
		})
		if err != nil {
			return cmp.Or(broken, transfer.AfterExit(status, err))
		}
	}
	return nil
}

func (v *visit) explain(err error, m *machine) error {
	if _, isNamed := errors.AsType[*report.Error](err); isNamed {
		return err
	}
	name, cause := v.target.Name, m.console.cause()
	next := fault.Ours("doctor %s -v", name)
	refusesKernel := strings.HasPrefix(cause, "Error:") && strings.Contains(cause, "Kernel")
	switch {
	case refusesKernel && v.kernel.isBzImage:
		next = fault.OnClient("extract-vmlinux %s >~/vmlinux && spark-remote set %s kernel=~/vmlinux", v.kernel.path, name)
		cause += "; the kernel is a bzImage, which Firecracker up to 1.16.1 can't boot. " +
			"Unpack it with scripts/extract-vmlinux from Linux's source"
	case strings.Contains(cause, "module"), strings.Contains(cause, "no driver"):
		next = fault.OnClient("sudo apt-get install --reinstall linux-image-cloud-amd64")
		cause += fmt.Sprintf("; Linux %s needs its own modules, and those found are in %s",
			v.kernel.release, cmp.Or(v.kernel.moduleDir, "no folder"))
	case strings.Contains(strings.ToLower(cause), "memory"):
		next = fault.Ours("set %s %s", name, fmt.Sprintf("memory=%dMiB", 2*v.limits.Memory>>20))
	case strings.Contains(cause, "rootfs"):
		next = fault.OnClient("file %s", v.target.RootFS)
	}
	if errors.Is(err, errGuestGone) {
		return sandbox.Missing(next, "the guest died %s: %s", v.phase, cause)
	}
	return sandbox.Missing(next, "%v. It was ended %s", err, v.phase)
}
