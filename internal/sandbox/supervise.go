//go:build unix

package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
)

const (
	// ExitKilled is the status of a command that was ended from outside.
	ExitKilled = 128 + int(syscall.SIGKILL)

	startPatience = time.Minute
	stopPatience  = 5 * time.Second
)

// A Watch looks at a running sandbox from outside. It returns the cap that has
// been passed, or "" once ctx ends.
type Watch func(ctx context.Context) (cause string)

// A Boundary is a lane's way to hold one Job.
type Boundary struct {
	// Cmd runs Job.SupervisorArgv inside, and ends when the sandbox is gone.
	Cmd *exec.Cmd
	// Ready is called when the sandbox stands, before the command starts. It may
	// return a Watch. An error keeps the command from starting.
	Ready func() (Watch, error)
	// Kill ends all that is inside. It is called only after Ready.
	Kill func(context.Context)
}

// An Outcome is what was seen of a sandbox.
type Outcome struct {
	lane.Exit
	// Began is false if the command was never let start. Complaint then holds
	// what the backend said.
	Began     bool
	Complaint string
}

// Supervise runs the job to its end. Its error is ctx's, Ready's, or a failure to start Cmd.
func (j *Job) Supervise(ctx context.Context, boundary Boundary, streams lane.Streams) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	s, err := j.start(boundary.Cmd, streams)
	if err != nil {
		return Outcome{}, err
	}
	defer s.stdin.Close()

	var outcome Outcome
	var watch Watch
	select {
	case <-s.ready:
		watch, err = boundary.Ready()
		outcome.Began = err == nil
	case <-s.exited:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(startPatience):
		err = errors.New("it did not start within a minute")
	}
	if outcome.Began {
		go s.feed(j.goAhead(), streams.Stdin)
		outcome.Cause, err = s.await(ctx, j.command.Timeout, watch, j.folders.watch)
	}
	stopped := s.stop(ctx, boundary, outcome.Began)

	s.marks.flush()
	outcome.Complaint = strings.TrimSpace(string(s.marks.complaint))
	outcome.Code = exitCode(boundary.Cmd.ProcessState)
	if outcome.Cause == "" && len(s.causes) > 0 {
		outcome.Cause = <-s.causes
	}
	if stopped {
		outcome.Code = ExitKilled
	}
	return outcome, err
}

// A session is the conversation with one supervisor.
type session struct {
	stdin         *os.File
	ready, exited chan struct{}
	causes        chan string // keeps the first
	marks         *markFilter // may be read once exited is closed
}

func (j *Job) start(cmd *exec.Cmd, streams lane.Streams) (*session, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	s := &session{stdin: ours, ready: make(chan struct{}), exited: make(chan struct{}), causes: make(chan string, 1)}
	becomeReady := sync.OnceFunc(func() { close(s.ready) })
	s.marks = newMarkFilter(j.Label, streams.Stderr, func(kind, value string) {
		switch {
		case kind == "ready":
			becomeReady()
		// The command can forge a mark, so none may carry words of its choosing.
		case kind == "cause" &&
			slices.Contains([]string{lane.CauseMemory, lane.CauseProcesses, lane.CauseDisk, lane.CauseTime}, value):
			s.reached(value)
		}
	})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, streams.Stdout, s.marks
	cmd.WaitDelay = stopPatience
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	go func() {
		cmd.Wait()
		close(s.exited)
	}()
	return s, nil
}

func (s *session) reached(cause string) {
	select {
	case s.causes <- cause:
	default:
	}
}

func (s *session) feed(goAhead []byte, input io.Reader) {
	defer s.stdin.Close()
	if _, err := s.stdin.Write(goAhead); err == nil && input != nil {
		io.Copy(s.stdin, input)
	}
}

// await returns when the sandbox has ended, or has to be.
func (s *session) await(ctx context.Context, timeout time.Duration, watches ...Watch) (cause string, err error) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	for _, watch := range watches {
		if watch != nil {
			watchers.Go(func() {
				if cause := watch(watching); cause != "" {
					s.reached(cause)
				}
			})
		}
	}
	select {
	case <-s.exited:
		return "", nil
	case cause := <-s.causes:
		return cause, nil
	case <-time.After(timeout):
		return lane.CauseTime, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// stop waits for Cmd to end, and reports whether it had to bring that about. A
// supervisor that has not had the go-ahead leaves when its stdin ends.
func (s *session) stop(ctx context.Context, boundary Boundary, began bool) bool {
	select {
	case <-s.exited:
		return false
	default:
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
	defer cancel()
	if began {
		boundary.Kill(ctx)
	}
	s.stdin.Close()
	select {
	case <-s.exited:
	case <-ctx.Done():
		boundary.Cmd.Process.Kill()
		<-s.exited
	}
	return true
}

func exitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
