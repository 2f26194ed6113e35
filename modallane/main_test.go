//go:build unix

package modallane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/judge"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// TestMain leaves no way to the real service, or to a developer's token: a test
// that names no server is refused before anything is dialled.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "MODAL_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("MODAL_CONFIG_PATH", os.DevNull)
	usualServer = "no server in tests"
	os.Exit(m.Run())
}

// A rig is the lane, with its own variables, keyring and stand-in.
type rig struct {
	*modalLane
	t       *testing.T
	service *modaltest.Server
	target  targets.Target
	vars    map[string]string
	keyring map[string]string

	mu    sync.Mutex
	shown []string // as progress
}

// newRig takes lines for the target's file.
func newRig(t *testing.T, settings ...string) *rig {
	t.Helper()
	r := &rig{t: t, service: modaltest.Start(t), keyring: map[string]string{}}
	var err error
	if r.target, err = targets.Parse("cloud.toml", []byte("version = 1\nbackend = 'modal'\n"+strings.Join(settings, "\n"))); err != nil {
		t.Fatal(err)
	}
	r.vars = map[string]string{
		idName: r.service.TokenID, secretName: r.service.TokenSecret,
		"MODAL_SERVER_URL": r.service.URL, "MODAL_CONFIG_PATH": filepath.Join(t.TempDir(), "modal.toml"),
	}
	r.modalLane = newLane(lanetest.Env(), func(name string) string { return r.vars[name] }, usualPatience)
	cache := t.TempDir()
	r.env.CacheDir = func(string) (string, error) { return cache, nil }
	r.patience.settle, r.patience.queue = time.Second, 10*time.Second
	r.env.Secret = func(_ context.Context, name string) (string, bool, error) {
		value, found := r.keyring[name]
		return value, found, nil
	}
	r.env.Progress = func(_, doing string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.shown = append(r.shown, doing)
	}
	return r
}

// sandboxRig is for a parallel test that starts sandboxes.
func sandboxRig(t *testing.T, settings ...string) *rig {
	t.Helper()
	modaltest.NeedSandboxes(t)
	t.Parallel()
	return newRig(t, settings...)
}

// handle shares the rig's variables, and takes the suite's surroundings.
func (r *rig) handle() lane.Handle {
	return lane.Seal(targets.Modal, func(env lane.Env) lane.Lane { return newLane(env, r.getenv, r.patience) })
}

func (r *rig) spec() lane.Spec { return lane.Spec{Target: r.target, RunID: state.NewID()} }

// budget is long, and has no deadline that a call could inherit.
func (r *rig) budget() context.Context {
	ctx, cancel := lane.WithBudget(context.Background(), 2*time.Minute)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *rig) tryOpen(ctx context.Context) (*conn, error) {
	opened, err := r.Open(ctx, r.spec())
	if err != nil {
		return nil, err
	}
	r.t.Cleanup(func() { opened.Close(r.t.Context()) })
	return opened.(*conn), nil
}

func (r *rig) open() *conn {
	r.t.Helper()
	c, err := r.tryOpen(r.budget())
	if err != nil {
		r.t.Fatalf("Open: %v", err)
	}
	return c
}

// smoke runs the lane's smoke probes and their judges.
func (r *rig) smoke(ctx context.Context, c *conn) error {
	for _, id := range r.Enforces(r.target).Smoke {
		probe, _ := probes.Lookup(id)
		seen, err := lane.Examine(ctx, c, lane.Spec{Target: r.target, RunID: c.runID}, probe, "")
		if err != nil {
			return err
		}
		for _, check := range judge.For(probe.ID()).Judge(seen.Evidence).Checks {
			if check.Status == report.Fail {
				return &report.Error{Code: report.CheckFailed, Message: check.ID + ": " + check.Summary, Next: *check.Next}
			}
		}
	}
	return nil
}

// started returns a conn whose sandbox is running.
func (r *rig) started() *conn {
	r.t.Helper()
	c := r.open()
	if err := c.Start(r.budget(), sizeOf(r.target).lifetime, nil); err != nil {
		r.t.Fatalf("create: %v", err)
	}
	return c
}

func (r *rig) closeClean(c *conn) {
	r.t.Helper()
	if err := c.Close(r.budget()); err != nil {
		r.t.Errorf("Close: %v", err)
	}
	r.wantRunning(0)
}

func (r *rig) wantRunning(count int) {
	r.t.Helper()
	if got := len(r.service.Running()); got != count {
		r.t.Errorf("%d sandboxes are running, want %d", got, count)
	}
}

// wantFault also holds every error to a next command, and to keeping the token.
func (r *rig) wantFault(err error, code report.Code, words ...string) {
	r.t.Helper()
	known, ok := errors.AsType[*report.Error](err)
	if !ok || known.Code != code || known.Next.Command == "" {
		r.t.Fatalf("got %#v, want %s and a next command", err, code)
	}
	text := fmt.Sprintf("%s %s %s", known.Message, known.Details, known.Next.Command)
	if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
		r.t.Errorf("want %q in: %s", words, text)
	}
	if strings.Contains(text, r.service.TokenSecret[3:]) || strings.Contains(text, r.service.TokenID[3:]) {
		r.t.Errorf("the token is in: %s", text)
	}
}

// subtestsAtOnce runs a subtest that mostly waits, without taking one of the few
// places that t.Parallel has.
func subtestsAtOnce(t *testing.T) (run func(name string, test func(*testing.T)), wait func()) {
	var group sync.WaitGroup
	places := make(chan struct{}, 12)
	return func(name string, test func(*testing.T)) {
		places <- struct{}{}
		group.Go(func() {
			defer func() { <-places }()
			t.Run(name, test)
		})
	}, group.Wait
}

func TestSharedSuite(t *testing.T) {
	r := sandboxRig(t)
	lanetest.Run(t, r.handle(), r.env, r.target)
	r.wantRunning(0)
}
