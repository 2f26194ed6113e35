package locallane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

func (c *conn) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	return c.Run(ctx, sandbox.ProbeCommand(ctx, c.target, probe, streams.Grants...), streams)
}

func (c *conn) Run(ctx context.Context, command lane.Command, streams lane.Streams) (lane.Exit, error) {
	job, err := sandbox.Prepare(c.Label, c.target, command)
	if err != nil {
		return lane.Exit{}, err
	}
	var outcome sandbox.Outcome
	sandbox.OnOwnThread(func() { outcome, err = c.supervise(ctx, job, streams) })
	// Unless bubblewrap was killed, it has already seen the sandbox end.
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := c.Close(patience); err != nil {
		return lane.Exit{}, err
	}
	if !outcome.Began && (err == nil || err != ctx.Err()) {
		err = c.explainStart(outcome, err)
	}
	return job.Finish(outcome.Exit, err)
}

// supervise changes its thread for good: bubblewrap inherits the thread's cores
// and mounts, and dies with it.
func (c *conn) supervise(ctx context.Context, job *sandbox.Job, streams lane.Streams) (sandbox.Outcome, error) {
	if err := keepToCores(int(job.Limits.CPU)); err != nil {
		return sandbox.Outcome{}, fmt.Errorf("can't cap its cores: %w", err)
	}
	cmd := exec.Command(c.bwrap)
	cmd.Env, cmd.Dir = []string{}, "/"
	// In a group of its own, a Ctrl-C reaches us alone, and we end it in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	mounts := job.Mounts
	if os.Geteuid() == 0 {
		// Started by root, the uid inside would be only a label.
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: sandbox.Nobody, Gid: sandbox.Nobody}
		var err error
		if mounts, err = stage(mounts); err != nil {
			return sandbox.Outcome{}, fmt.Errorf(
				"root can't pass its folders to an unprivileged user here (%w); run as a plain user", err)
		}
	}

	defer func() {
		for _, file := range cmd.ExtraFiles {
			file.Close()
		}
	}()
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return sandbox.Outcome{}, err
	}
	defer info.Close()
	cmd.ExtraFiles = []*os.File{infoEnd}
	for _, content := range [][]byte{c.filter, []byte(passwdFile), []byte(groupFile), []byte(hostsFile)} {
		file, err := pipeOf(content)
		if err != nil {
			return sandbox.Outcome{}, err
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	cmd.Args = append(cmd.Args, arguments(job, mounts)...)

	var inside *os.Root
	defer func() {
		if inside != nil {
			inside.Close()
		}
	}()
	return job.Supervise(ctx, sandbox.Boundary{
		Cmd: cmd,
		Ready: func() (sandbox.Watch, error) {
			var started struct {
				PID int `json:"child-pid"`
			}
			info.SetReadDeadline(time.Now().Add(5 * time.Second))
			if err := json.NewDecoder(info).Decode(&started); err != nil || started.PID <= 1 {
				return nil, errors.New("bubblewrap did not say which process it started")
			}
			c.first, _ = os.FindProcess(started.PID)
			// If this machine runs out of memory, the sandbox should be what goes.
			os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", started.PID), []byte("1000"), 0)
			if inside, err = os.OpenRoot(fmt.Sprintf("/proc/%d/root", started.PID)); err != nil {
				return nil, fmt.Errorf("its memory can't be watched: %w", err)
			}
			return watchUsage(inside, job)
		},
		Kill: func(context.Context) { c.first.Kill() },
	}, streams)
}

// pipeOf returns a pipe that holds content, which must fit its buffer.
func pipeOf(content []byte) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if _, err := writer.Write(content); err != nil {
		reader.Close()
		return nil, err
	}
	return reader, nil
}

func (c *conn) explainStart(outcome sandbox.Outcome, cause error) *report.Error {
	said, _, _ := strings.Cut(outcome.Complaint, "\n")
	if cause != nil {
		said = cause.Error()
	}
	for _, sign := range []string{"uid map", "RTM_NEWADDR", "new namespace", "max_user_namespaces"} {
		if strings.Contains(said, sign) {
			restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
			return noUserNamespace(said, strings.TrimSpace(string(restricted)) == "1")
		}
	}
	return sandbox.Missing(fault.OnClient("%s --unshare-all --ro-bind / / --proc /proc true", c.bwrap),
		"bubblewrap could not start a sandbox, so nothing ran: %s",
		cmp.Or(said, fmt.Sprintf("it ended with status %d", outcome.Code)))
}

func noUserNamespace(said string, byAppArmor bool) *report.Error {
	if byAppArmor {
		return sandbox.Missing(fault.OnClient("sudo apt-get install apparmor-profiles && "+
			"sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "+
			"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"),
			"AppArmor lets bubblewrap make a user namespace only with a profile, so nothing ran (%s). "+
				"The local backend is optional", said)
	}
	return sandbox.Missing(fault.OnClient("sysctl -e kernel.unprivileged_userns_clone user.max_user_namespaces"),
		"this machine does not let bubblewrap make a user namespace, so nothing ran (%s). "+
			"Inside a container, use another backend. The local backend is optional", said)
}
