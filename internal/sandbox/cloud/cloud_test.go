package cloud

import (
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A recorder ignores every filter, and notes what it is asked to do.
type recorder struct {
	creation  Creation
	createErr error
	running   []Sandbox
	calls     []string
}

func (r *recorder) Admit(Process, []string) error                   { return nil }
func (r *recorder) Quote(text string) string                        { return text }
func (r *recorder) Disconnect()                                     {}
func (r *recorder) Stop(context.Context)                            { r.calls = append(r.calls, "stop") }
func (r *recorder) List(context.Context, Labels) ([]Sandbox, error) { return r.running, nil }

func (r *recorder) Create(context.Context, Request) (Creation, error) {
	r.calls = append(r.calls, "create")
	return r.creation, r.createErr
}

func (r *recorder) Exec(_ context.Context, process Process, _ lane.Streams) (lane.Exit, error) {
	r.calls = append(r.calls, process.Step)
	return lane.Exit{}, nil
}

func (r *recorder) LookUp(_ context.Context, id string, _ Labels) (Labels, bool, error) {
	at := slices.IndexFunc(r.running, func(sandbox Sandbox) bool { return sandbox.ID == id })
	return r.running[at].Labels, false, nil
}

func (r *recorder) Kill(_ context.Context, id string) error {
	r.calls = append(r.calls, "kill "+id)
	return nil
}

func (r *recorder) driver(t *testing.T) *Driver {
	target, err := targets.Parse("box.toml", []byte("version = 1\nbackend = 'e2b'\n"))
	if err != nil {
		t.Fatal(err)
	}
	env := lane.Env{Owner: func() (string, error) { return "home", nil }, Progress: func(_, _ string) {}}
	credential := Credential{Noun: "key", Variables: []string{"OWN_KEY"}, Secret: "canary"}
	return NewDriver(r, Provider{Name: "Provider", Credential: credential}, env, lane.Spec{Target: target, RunID: "now"})
}

func (r *recorder) wantCalls(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(r.calls, want) {
		t.Errorf("the calls were %q, want %q", r.calls, want)
	}
}

// stored spells the labels as every release has written them.
func stored(id, owner, target, run string) Sandbox {
	tags := map[string]string{"spark-remote-owner": owner, "spark-remote-target": target, "spark-remote-run": run}
	return Sandbox{ID: id, Labels: LabelsFrom(tags)}
}

func TestCleanupEndsOnlySandboxesWithOurLabels(t *testing.T) {
	ours := stored("ours", "home", "box", "earlier")
	others := []Sandbox{
		stored("stranger", "other", "box", "earlier"),
		stored("sibling", "home", "other", "earlier"),
		stored("no run", "home", "box", ""),
	}
	service := &recorder{running: append([]Sandbox{ours, ours}, others...)}
	driver := service.driver(t)
	found, err := driver.Leftovers(t.Context())
	if err != nil || len(found) != 1 {
		t.Fatalf("found %v: %v", found, err)
	}
	if err := driver.Sweep(t.Context(), found[0]); err != nil {
		t.Error(err)
	}
	for _, other := range others {
		err := driver.Sweep(t.Context(), lane.Leftover{ID: other.ID, RunID: other.Labels.Run})
		if !fault.Is(err, report.CleanupUnconfirmed) {
			t.Errorf("%s: %v", other.ID, err)
		}
	}
	service.wantCalls(t, "kill ours")
}

func TestASandboxThatExistsDespiteARefusalIsEnded(t *testing.T) {
	service := &recorder{
		creation: Creation{Outcome: Declined}, createErr: io.EOF,
		running: []Sandbox{stored("live", "home", "box", "earlier"), stored("lost", "home", "box", "now")},
	}
	driver := service.driver(t)
	if err := driver.Start(t.Context(), time.Minute, nil); err == nil {
		t.Error("it started")
	}
	if err := driver.Close(t.Context()); err != nil {
		t.Error(err)
	}
	service.wantCalls(t, "create", "kill lost")
}

func TestARunStopsItsSandboxBeforeClose(t *testing.T) {
	service := &recorder{creation: Creation{Outcome: Created, ID: "new"}}
	command := lane.Command{Argv: []string{"true"}, Timeout: time.Minute}
	if _, err := service.driver(t).Run(t.Context(), command, lane.Streams{}); err != nil {
		t.Error(err)
	}
	service.wantCalls(t, "create", "run the command", "stop")
}

func TestWhatMayNotRunIsRefusedUnbilled(t *testing.T) {
	for _, test := range []struct {
		name     string
		argument string
		variable lane.Secret
		timeout  time.Duration
	}{
		{name: "the key in an argument", argument: "--key=canary", timeout: time.Minute},
		{name: "the key by value", variable: lane.Secret{Name: "ANY", Value: "a canary"}, timeout: time.Minute},
		{name: "the key by name", variable: lane.Secret{Name: "OWN_KEY", Value: "x"}, timeout: time.Minute},
		{name: "no timeout"},
		{name: "a timeout past the lifetime", timeout: 25 * time.Hour},
	} {
		t.Run(test.name, func(t *testing.T) {
			service := &recorder{}
			command := lane.Command{
				Argv: []string{"echo", test.argument}, Secrets: []lane.Secret{test.variable}, Timeout: test.timeout,
			}
			if _, err := service.driver(t).Run(t.Context(), command, lane.Streams{}); !fault.Is(err, report.PolicyDenied) {
				t.Errorf("got %v", err)
			}
			service.wantCalls(t)
		})
	}
}
