package engine

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A world is a home with the target "box", and a lane that exists only in memory.
type world struct {
	lane.Conn // only its methods below are called

	t        *testing.T
	engine   *Engine
	instance string // what a connection observes
	opened   int
	swept    int
	closeErr error
}

func newWorld(t *testing.T, manifest ...string) *world {
	w := &world{t: t, instance: "first"}
	handle := lane.Seal(targets.Local, func(lane.Env) lane.Lane { return memoryLane{w} })
	w.engine = New(Options{Home: state.Home{Dir: t.TempDir()}, Lanes: []lane.Handle{handle}})
	w.write("targets/box.toml", "version = 1\nbackend = 'local'\n[manifest]\n"+strings.Join(manifest, "\n"))
	return w
}

func (w *world) write(name, text string) {
	w.t.Helper()
	os.MkdirAll(w.engine.Home.Path("targets"), 0o755)
	if err := os.WriteFile(w.engine.Home.Path(name), []byte(text), 0o644); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) auditLog() string {
	text, _ := os.ReadFile(w.engine.Home.Path("state", "audit.jsonl"))
	return string(text)
}

func (w *world) Identity() report.Identity                          { return report.Identity{Instance: w.instance} }
func (w *world) Close(context.Context) error                        { return w.closeErr }
func (w *world) Leftovers(context.Context) ([]lane.Leftover, error) { return nil, nil }

func (w *world) Sweep(context.Context, lane.Leftover) error {
	w.swept++
	return nil
}

type memoryLane struct{ world *world }

func (memoryLane) Enforces(targets.Target) lane.Traits { return lane.Traits{Sandbox: true} }
func (memoryLane) Close()                              {}

func (l memoryLane) Open(context.Context, lane.Spec) (lane.Conn, error) {
	l.world.opened++
	return l.world, nil
}

// A scripted action has a fixed plan, and tries to hide every error.
type scripted struct {
	plan     Plan
	work     func(*Job, *Session) error
	executed bool
}

func (a *scripted) perform(ctx context.Context, j *Job) error {
	_, session, err := j.Connect(ctx, a.plan)
	if err != nil {
		return nil
	}
	a.executed = true
	if a.work == nil {
		return nil
	}
	return a.work(j, session)
}

func planning(classes ...capability.Class) *scripted { return &scripted{plan: Plan{Classes: classes}} }

func passingDoctor() *scripted {
	return &scripted{
		plan: Plan{Effect: Reads, Classes: []capability.Class{capability.ReadOnly}},
		work: func(j *Job, _ *Session) error {
			return j.RecordDoctor(nil, nil)
		},
	}
}

func (w *world) passDoctor() {
	w.t.Helper()
	w.wantCode(w.perform(report.ReadOnly, passingDoctor()), "")
	w.opened = 0
}

func (w *world) perform(mode report.Mode, action *scripted) report.Result {
	return w.run(Command{Name: "test", Mode: mode, Action: action.perform})
}

func (w *world) run(command Command) report.Result {
	w.t.Helper()
	r := w.engine.Perform(w.t.Context(), Selection{}, command)
	if r.Error != nil {
		w.t.Fatal(r.Error)
	}
	return r.Results[0]
}

// wantCode takes the empty code for no error.
func (w *world) wantCode(result report.Result, want report.Code) {
	w.t.Helper()
	var got report.Code
	if result.Error != nil {
		got = result.Error.Code
	}
	if got != want {
		w.t.Fatalf("want the code %q, got %+v", want, result.Error)
	}
}
