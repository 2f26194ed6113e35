//go:build unix

package dockerlane

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

const removePatience = 30 * time.Second

type container struct {
	State struct {
		Running, OOMKilled bool
		ExitCode           int
	}
}

func (c *conn) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	return c.Run(ctx, sandbox.ProbeCommand(ctx, c.target, probe, streams.Grants...), streams)
}

func (c *conn) Run(ctx context.Context, command lane.Command, streams lane.Streams) (lane.Exit, error) {
	if err := c.unfit(); err != nil {
		return lane.Exit{}, err
	}
	if command.Proxy != "" && c.target.Runtime == gVisor && !opensHostSockets(c.info.Runtimes[gVisor].RuntimeArgs) {
		return lane.Exit{}, fault.New(report.PolicyDenied, fault.OnClient(
			"sudo runsc install -- --host-uds=open && sudo systemctl restart docker"),
			"gVisor can't reach the proxy's socket, so no host can be allowed: "+
				"Docker starts runsc without --host-uds=open")
	}
	job, err := sandbox.Prepare(c.label, c.target, command)
	if err != nil {
		return lane.Exit{}, err
	}
	job.Mounts = withSubmounts(job.Mounts)
	if err := c.checkMounts(job.Mounts); err != nil {
		return job.Finish(lane.Exit{}, err)
	}
	dismiss, err := c.startReaper()
	if err != nil {
		return job.Finish(lane.Exit{}, sandbox.Missing(fault.OnClient("ulimit -a"),
			"a process can't be started, so nothing ran: %v", err))
	}
	defer dismiss()
	outcome, err := c.supervise(ctx, job, streams)

	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), removePatience)
	defer cancel()
	if err == nil || err != ctx.Err() {
		outcome.Exit, err = c.conclude(patience, outcome, err)
	}
	if err := c.Close(patience); err != nil {
		return lane.Exit{}, err
	}
	return job.Finish(outcome.Exit, err)
}

func opensHostSockets(runtimeArgs []string) bool {
	words := " " + strings.NewReplacer("--", "-", "=", " ").Replace(strings.Join(runtimeArgs, " ")) + " "
	return strings.Contains(words, " -host-uds open ") || strings.Contains(words, " -host-uds all ")
}

// startReaper leaves a shell that removes the container if this process dies
// before it dismisses the shell. A container outlives its client, and a command
// can kill the supervisor's watch, which shares its account.
func (c *conn) startReaper() (dismiss func(), err error) {
	remove := c.daemon.argv("rm", "--force", c.name())
	waitThenRun := []string{"-c", `read -r _ || exec "$@"`, "spark-remote-reaper"}
	reaper := exec.Command("/bin/sh", slices.Concat(waitThenRun, remove)...)
	reaper.Env, reaper.Dir, reaper.SysProcAttr = clientEnv(), "/", &syscall.SysProcAttr{Setsid: true}
	lifeline, err := reaper.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		fmt.Fprintln(lifeline)
		reaper.Wait()
	}, reaper.Start()
}

func (c *conn) supervise(ctx context.Context, job *sandbox.Job, streams lane.Streams) (sandbox.Outcome, error) {
	argv := c.daemon.argv(c.arguments(job)...)
	cmd := exec.Command(argv[0], argv[1:]...)
	// In a group of its own, a Ctrl-C reaches us alone, and we end it in order.
	cmd.Env, cmd.Dir, cmd.SysProcAttr = clientEnv(), "/", &syscall.SysProcAttr{Setpgid: true}
	c.created = true
	return job.Supervise(ctx, sandbox.Boundary{
		Cmd:   cmd,
		Ready: func() (sandbox.Watch, error) { return nil, nil },
		Kill:  func(ctx context.Context) { c.daemon.send(ctx, http.MethodPost, "/containers/"+c.name()+"/kill") },
	}, streams)
}

// conclude takes the daemon's word on how the container ended. The client's
// status may be that of its own failure.
func (c *conn) conclude(ctx context.Context, outcome sandbox.Outcome, failure error) (lane.Exit, error) {
	if outcome.Cause != "" && outcome.Began {
		return outcome.Exit, nil
	}
	ended, err := ask[container](ctx, c.daemon, "/containers/"+c.name()+"/json")
	switch state := ended.State; {
	case !outcome.Began && state.OOMKilled:
		return lane.Exit{}, sandbox.Missing(fault.Ours("set %s memory=256MiB", c.target.Name),
			"the container can't even start within its cap on memory, so nothing ran")
	case !outcome.Began:
		return lane.Exit{}, c.explainStart(outcome, failure)
	case err != nil || state.Running:
		return lane.Exit{}, fault.New(report.BackendUnavailable, fault.OnClient("docker info"),
			"lost hold of the container while the command ran, so how it ended is not known")
	case state.OOMKilled:
		return lane.Exit{Code: state.ExitCode, Cause: lane.CauseMemory}, nil
	default:
		return lane.Exit{Code: state.ExitCode}, nil
	}
}

func (c *conn) explainStart(outcome sandbox.Outcome, failure error) *report.Error {
	var said string
	for line := range strings.Lines(outcome.Complaint) {
		if said == "" && !strings.HasPrefix(line, "WARNING") {
			said = strings.TrimSpace(strings.TrimPrefix(line, "docker: Error response from daemon: "))
		}
	}
	if failure != nil {
		said = failure.Error()
	}
	if strings.Contains(said, "/bin/sh") {
		return fault.New(report.ShellUnusable, fault.OnClient(
			"docker run --rm --network none --entrypoint /bin/sh %s -c true", c.target.Image),
			"the image %s has no /bin/sh that runs on this machine, and the sandbox needs one", c.target.Image)
	}
	return sandbox.Missing(fault.OnClient("docker run --rm --network none --runtime %s --entrypoint /bin/sh %s -c true",
		c.target.Runtime, c.target.Image),
		"Docker could not start a container, so nothing ran: %s",
		cmp.Or(said, fmt.Sprintf("it ended with status %d", outcome.Code)))
}
