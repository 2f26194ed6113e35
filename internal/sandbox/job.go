//go:build unix

package sandbox

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/plainenv"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/forwarder"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

//go:embed supervisor.sh
var supervisor string

const (
	// Nobody is the uid and gid that a command gets when the caller is root.
	Nobody = 65534
	// SharedMemory is the size of /dev/shm.
	SharedMemory = 64 << 20

	workspaceDir = "/workspace"
	outDir       = "/out"
	cacheDir     = "/cache"
)

// proxyVariables are set by the supervisor or not at all.
var proxyVariables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY",
	"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy",
}

// A Mount puts a file or folder of this machine into the sandbox.
type Mount struct {
	Source, Target string
	Writable       bool
	// Ours says that we made the source for this run, or for its cache.
	Ours bool
}

// A Job is one command in one new sandbox.
type Job struct {
	Label  Label
	Limits limits.Limits
	Mounts []Mount
	Dir    string   // where the command starts
	Env    []string // NAME=VALUE, without PATH or any secret

	command   lane.Command
	forwarder []string
	folders   *writableFolders
}

// ProbeCommand runs a probe for as long as ctx has left, and a little longer,
// so that it can still say why it stopped.
func ProbeCommand(ctx context.Context, target targets.Target, probe probes.Probe, grants ...lane.Grant) lane.Command {
	timeout := min(max(lane.Remaining(ctx), 0)+5*time.Second, limits.For(target).Lifetime)
	return lane.Command{Argv: lane.LoaderArgv(probe, grants...), Timeout: timeout}
}

// Prepare refuses a command that can't be enforced, and hands its folders to the
// sandbox's account. Finish takes them back.
func Prepare(label Label, target targets.Target, command lane.Command) (*Job, error) {
	usualEnv := []string{"HOME=/tmp", "TMPDIR=/tmp", "LANG=C.UTF-8"}
	job := &Job{Label: label, Limits: limits.For(target), Dir: "/tmp", Env: usualEnv, command: command}
	if err := Check(target, command); err != nil {
		return nil, err
	}
	// A backend does not share our working directory.
	for _, path := range []*string{&command.Workspace, &command.Out, &command.Proxy, &command.Cache} {
		if absolute, err := filepath.Abs(*path); *path != "" && err == nil {
			*path = absolute
		}
	}
	job.Mounts = readOnlyMounts(command.Mounts)
	var writable []string
	if command.Workspace != "" {
		job.Dir, writable = workspaceDir, append(writable, command.Workspace)
		job.Mounts = append(job.Mounts, writableMount(command.Workspace, workspaceDir))
		if canBeAlias(command.WorkspaceAlias) {
			job.Mounts = append(job.Mounts, writableMount(command.Workspace, command.WorkspaceAlias))
		}
	}
	if command.Cache != "" {
		job.Env[0], writable = "HOME="+cacheDir, append(writable, command.Cache)
		job.Mounts = append(job.Mounts, writableMount(command.Cache, cacheDir))
	}
	if command.Out != "" {
		job.Env, writable = append(job.Env, "OUT="+outDir), append(writable, command.Out)
		job.Mounts = append(job.Mounts, writableMount(command.Out, outDir))
	}
	if command.Proxy != "" {
		plan, err := forwarder.Plan(filepath.Base(command.Proxy))
		if err != nil {
			return nil, fault.New(report.PolicyDenied, fault.OnClient("CGO_ENABLED=0 go install ./cmd/spark-remote"),
				"the proxy can't be reached from this sandbox: %v", err)
		}
		job.forwarder, writable = plan.Argv, append(writable, filepath.Dir(command.Proxy))
		socketDir := filepath.Dir(command.Proxy)
		job.Mounts = append(job.Mounts, Mount{Source: socketDir, Target: forwarder.SocketDir, Ours: true})
		for _, file := range plan.Files {
			job.Mounts = append(job.Mounts, Mount{Source: file.Here, Target: file.Inside})
		}
	}
	var err error
	job.folders, err = handOver(writable, int64(job.Limits.Scratch), os.Geteuid() == 0)
	return job, err
}

// Check refuses a command that a sandbox on this machine can't enforce or carry.
func Check(target targets.Target, c lane.Command) error {
	lifetime, help := limits.For(target).Lifetime, fault.Ours("run --help")
	switch {
	case len(c.Argv) == 0 || c.Argv[0] == "":
		return fault.New(report.Usage, help, "there is no program to run")
	case c.Argv[0][0] == '-':
		return fault.New(report.Usage, help,
			"%q is an option, not a program; for a file of that name, put ./ before it", c.Argv[0])
	case slices.ContainsFunc(c.Argv, func(word string) bool { return strings.Contains(word, "\x00") }):
		return fault.New(report.Usage, help, "an argument holds a NUL byte, which no program can be given")
	case c.Timeout <= 0:
		return fault.New(report.PolicyDenied, help, "a command needs a timeout")
	case c.Timeout > lifetime:
		needed := units.Duration(min(c.Timeout+time.Second-1, 24*time.Hour).Truncate(time.Second))
		return fault.New(report.PolicyDenied, fault.Ours("set %s %s", target.Name, "lifetime="+needed.String()),
			"the timeout of %v is longer than the sandbox's lifetime of %v",
			units.Duration(c.Timeout), units.Duration(lifetime))
	case len(c.AllowHosts) > 0 && c.Proxy == "":
		return fault.New(report.PolicyDenied, help,
			"this backend can allow a host only through the proxy, and there is none")
	}
	for _, secret := range c.Secrets {
		if !isFreeVariable(secret.Name) {
			return fault.New(report.PolicyDenied, fault.Ours("secret list"),
				"the secret %q can't be passed: that is not a variable's name, or the sandbox needs it", secret.Name)
		}
		// Linux takes 128 KiB for one variable.
		if strings.Contains(secret.Value, "\x00") || len(secret.Name)+len(secret.Value) > 127<<10 {
			return fault.New(report.PolicyDenied, fault.Ours("secret set %s", secret.Name),
				"the secret %s can't be a variable: it holds a NUL byte, or more than 127 KiB", secret.Name)
		}
	}
	for _, variable := range c.Env {
		if !isFreeVariable(variable.Name) && variable.Name != "PATH" {
			return fault.New(report.Usage, help,
				"--env can't set %q, since the sandbox sets that itself", variable.Name)
		}
	}
	return nil
}

func isFreeVariable(name string) bool {
	return plainenv.IsName(name) &&
		!slices.Contains([]string{"_", "PATH", "HOME", "TMPDIR", "OUT", "PWD", "IFS"}, name) &&
		!slices.Contains(proxyVariables, name) && !strings.HasPrefix(name, "sr_")
}

// MaxTasks is the most processes and threads that may be seen inside: the
// target's cap, and room for the supervisor's and the forwarder's.
func (j *Job) MaxTasks() int {
	if j.forwarder != nil {
		return j.Limits.Processes + 16
	}
	return j.Limits.Processes + 4
}

// MaxFileSize is for the kernel's limit on one file, which holds between two
// looks at the folders. A file that reaches it has passed the scratch cap.
func (j *Job) MaxFileSize() int64 { return j.folders.atStart + j.folders.allowance + 1<<20 }

// SupervisorArgv is what the lane starts as process 1. The prelude is a constant
// of the lane's, which runs first in the same shell and shifts its own arguments away.
func (j *Job) SupervisorArgv(prelude string, arguments ...string) []string {
	script := []byte(prelude + "\n")
	for line := range strings.Lines(supervisor) {
		if bare := strings.TrimLeft(line, "\t"); bare[0] != '#' && bare[0] != '\n' {
			script = append(script, bare...)
		}
	}
	seconds := strconv.Itoa(int(math.Ceil(j.command.Timeout.Seconds())))
	return slices.Concat([]string{"/bin/sh", "-c", string(script), supervisorName}, arguments,
		[]string{j.Label.String(), seconds, strconv.Itoa(j.MaxTasks()), strings.Join(j.forwarder, " ")}, j.command.Argv)
}

// goAhead is what the supervisor waits for. Variables and secrets travel here, on a pipe.
func (j *Job) goAhead() []byte {
	text := []byte("go\n")
	for _, v := range slices.Concat(j.toolPath(), j.command.Env, j.command.Secrets) {
		text = fmt.Appendf(text, "%s %d\n%s\n", v.Name, strings.Count(v.Value, "\n")+1, v.Value)
	}
	return append(text, '\n')
}

// Finish takes the folders back, and must not be called while anything may still
// run in the sandbox. A command that reached a cap never ends with status 0.
func (j *Job) Finish(exit lane.Exit, failure error) (lane.Exit, error) {
	overfull, err := j.folders.takeBack()
	if failure != nil {
		return lane.Exit{}, failure
	}
	if exit.Cause == "" && (overfull || (exit.Code != 0 && j.folders.diskIsFull())) {
		exit.Cause = lane.CauseDisk
	}
	if exit.Cause != "" && exit.Code == 0 {
		exit.Code = ExitKilled
	}
	return exit, err
}
