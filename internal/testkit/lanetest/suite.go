// Package lanetest is the behaviour that every lane owes. A lane exists once it
// passes Run.
package lanetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/judge"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Env returns surroundings with no pins, no keyring and no terminal.
func Env() lane.Env {
	owner := state.NewID()
	return lane.Env{
		KnownHosts: func() (*knownhosts.File, error) { return knownhosts.Parse("known_hosts", nil) },
		Secret:     func(context.Context, string) (string, bool, error) { return "", false, nil },
		AskSecret:  func(context.Context, string) (string, error) { return "", errors.New("no terminal") },
		Owner:      func() (string, error) { return owner, nil },
		CacheDir:   func(string) (string, error) { return "", errors.New("no cache") },
		Progress:   func(string, string) {},
	}
}

type suite struct {
	lane   lane.Lane
	target targets.Target
}

// Run tests a lane against a healthy target.
func Run(t *testing.T, handle lane.Handle, env lane.Env, target targets.Target) {
	_, start := lane.Unseal(handle)
	s := suite{start(env), target}
	t.Cleanup(s.lane.Close)
	t.Run("IdentityIsSteady", s.identityIsSteady)
	t.Run("SmokePassesAndLeavesNothing", s.smokePasses)
	t.Run("AlteredProbeRunsNothing", s.alteredProbe)
	t.Run("CancelEndsAProbe", s.cancelEndsProbe)
	t.Run("CancelledOpenFails", s.cancelledOpen)
	t.Run("OnlySandboxesRunCommands", s.onlySandboxesRun)
}

func (s suite) open(t *testing.T) (context.Context, lane.Conn, lane.Spec) {
	t.Helper()
	ctx, cancel := lane.WithBudget(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	spec := lane.Spec{Target: s.target, RunID: state.NewID()}
	conn, err := s.lane.Open(ctx, spec)
	if err != nil {
		t.Fatalf("Open: %v", err)
	}
	t.Cleanup(func() { conn.Close(context.WithoutCancel(ctx)) })
	return ctx, conn, spec
}

// closeClean closes twice, and looks for leftovers over a new connection.
func (s suite) closeClean(t *testing.T, conn lane.Conn) {
	t.Helper()
	for range 2 {
		if err := conn.Close(t.Context()); err != nil {
			t.Errorf("Close: %v", err)
		}
	}
	if s.lane.Enforces(s.target).Sandbox {
		ctx, fresh, _ := s.open(t)
		if left, err := fresh.(lane.Sweeper).Leftovers(ctx); err != nil || len(left) > 0 {
			t.Errorf("leftovers after Close: %v, %v", left, err)
		}
	}
}

func (s suite) identityIsSteady(t *testing.T) {
	_, first, _ := s.open(t)
	_, second, _ := s.open(t)
	a, b := first.Identity(), second.Identity()
	if a.HostKey+a.Instance == "" || a.HostKey != b.HostKey || a.Instance != b.Instance {
		t.Errorf("identities %+v and %+v", a, b)
	}
	for _, check := range first.Checks() {
		if check.Source != report.Client || check.Status == report.Fail {
			t.Errorf("check %+v", check)
		}
	}
}

func (s suite) smokePasses(t *testing.T) {
	ctx, conn, spec := s.open(t)
	ids := s.lane.Enforces(s.target).Smoke
	if len(ids) == 0 {
		t.Fatal("the lane has no smoke probe")
	}
	for _, id := range ids {
		probe, _ := probes.Lookup(id)
		seen, err := lane.Examine(ctx, conn, spec, probe, "")
		if err != nil {
			t.Fatalf("%s: %v", id, err)
		}
		for _, check := range judge.For(probe.ID()).Judge(seen.Evidence).Checks {
			if check.Status == report.Fail {
				t.Errorf("%s: %s: %s", id, check.ID, check.Summary)
			}
		}
	}
	s.closeClean(t, conn)
}

// meddler changes what a probe's process is sent.
type meddler struct {
	lane.Conn
	alter func(io.Reader) io.Reader
}

func (m meddler) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	streams.Stdin = m.alter(streams.Stdin)
	return m.Conn.Probe(ctx, probe, streams)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }

func (s suite) alteredProbe(t *testing.T) {
	ctx, conn, spec := s.open(t)
	smoke, _ := probes.Lookup("smoke")
	seen, err := lane.Examine(ctx, meddler{conn, func(stdin io.Reader) io.Reader {
		return readerFunc(func(buffer []byte) (int, error) {
			n, err := stdin.Read(buffer)
			copy(buffer, bytes.ReplaceAll(buffer[:n], []byte("umask 077"), []byte("umask 022")))
			return n, err
		})
	}}, spec, smoke, "")
	if !fault.Is(err, report.ProbeHashMismatch) || !seen.Untouched {
		t.Errorf("got %v, untouched %v", err, seen.Untouched)
	}
	s.closeClean(t, conn)
}

func (s suite) cancelEndsProbe(t *testing.T) {
	ctx, conn, _ := s.open(t)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The loader says that it is ready, and then waits for input that never comes.
	stdin, feed := io.Pipe()
	defer feed.Close()
	output, stdout := io.Pipe()
	defer stdout.Close()
	go func() {
		output.Read(make([]byte, 1))
		cancel()
		io.Copy(io.Discard, output)
	}()
	smoke, _ := probes.Lookup("smoke")
	if exit, err := conn.Probe(ctx, smoke, lane.Streams{Stdin: stdin, Stdout: stdout, Stderr: io.Discard}); err == nil {
		t.Errorf("a cancelled probe gave %+v and no error", exit)
	}
	s.closeClean(t, conn)
}

func (s suite) cancelledOpen(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.lane.Open(ctx, lane.Spec{Target: s.target, RunID: state.NewID()})
	if known, ok := errors.AsType[*report.Error](err); !ok || known.Next.Command == "" {
		t.Errorf("got %#v, want a report.Error with a next command", err)
	}
}

func (s suite) onlySandboxesRun(t *testing.T) {
	_, conn, _ := s.open(t)
	if _, runs := conn.(lane.Runner); runs != s.lane.Enforces(s.target).Sandbox {
		t.Errorf("Runner: %v, but Sandbox: %v", runs, !runs)
	}
}
