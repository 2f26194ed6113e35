// Package engine is the choke point. The CLI, the MCP server and the Go API name
// targets and probes; the engine works out what that would do, decides, and
// only then lets a lane execute. perform, in job.go, is the one path to a lane's
// connection.
package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/policy"
	"github.com/spark-remote/spark-remote/internal/store/audit"
	"github.com/spark-remote/spark-remote/internal/store/secret"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Options say where the engine works and for whom.
type Options struct {
	Home  state.Home
	Lanes []lane.Handle
	// Caller is added to the local user's name in the audit log.
	Caller string
	// Scope, if not empty, hides every target that has none of these tags.
	Scope []string
	// ReadOnly refuses every mutation of a target.
	ReadOnly bool
	// AskSecret prompts for a passphrase. If it is nil, nothing prompts.
	AskSecret func(ctx context.Context, prompt string) (string, error)
	Observer  Observer
}

// An Observer hears of work as it happens, from many goroutines, and only in
// sanitised values. Any field may be nil.
type Observer struct {
	Selected func(mode report.Mode, count int)
	Planned  func(report.Result) // before a mutation
	Progress func(target, doing string)
	Finished func(report.Result)
}

// An Engine holds no configuration between calls; each reads its own snapshot.
type Engine struct {
	Options
	log *audit.Log
}

// New touches no file.
func New(options Options) *Engine {
	if options.AskSecret == nil {
		options.AskSecret = func(context.Context, string) (string, error) { return "", errors.New("there is no terminal") }
	}
	return &Engine{Options: options, log: audit.Open(options.Home)}
}

func (e *Engine) actor() string {
	if e.Caller == "" {
		return audit.LocalUser()
	}
	return audit.LocalUser() + " via " + e.Caller
}

func (e *Engine) progress(target, doing string) {
	if e.Observer.Progress != nil {
		e.Observer.Progress(target, cleanLine(doing))
	}
}

// A snapshot is the configuration as one command sees it, and the lanes that
// serve that command. Each file is read at most once.
type snapshot struct {
	*Engine
	policy     func() (policy.Policy, error)
	knownHosts func() (*hostkeys.File, error)
	deadLeases func() []state.Lease
	loaded     sync.Map // name → func() (targets.Target, error)
	lanes      map[string]lane.Lane
}

func (e *Engine) snapshot() *snapshot {
	s := &snapshot{
		Engine:     e,
		policy:     sync.OnceValues(func() (policy.Policy, error) { return policy.Load(e.Home) }),
		knownHosts: sync.OnceValues(e.readKnownHosts),
		deadLeases: sync.OnceValue(e.Home.DeadLeases),
		lanes:      map[string]lane.Lane{},
	}
	env := lane.Env{KnownHosts: s.knownHosts, Secret: secret.Get, AskSecret: e.AskSecret, Owner: sync.OnceValues(e.Home.Owner), Progress: e.progress}
	for _, handle := range e.Lanes {
		if backend, start := lane.Unseal(handle); start != nil {
			s.lanes[backend] = start(env)
		}
	}
	return s
}

func (s *snapshot) close() {
	for _, started := range s.lanes {
		started.Close()
	}
}

func (s *snapshot) laneFor(target targets.Target) (lane.Lane, error) {
	if found := s.lanes[target.Backend]; found != nil {
		return found, nil
	}
	err := fault.New(report.BackendUnavailable, fault.Ours("doctor %s", target.Name),
		"this program was not given the %s lane; add it to Options.Lanes, or use the spark-remote command", target.Backend)
	err.Retriable, err.NeedsHuman = false, true
	return nil, err
}

// NewReport puts results together. They must be sanitised already.
func NewReport(command string, mode report.Mode, results ...report.Result) report.Report {
	return report.Report{
		Schema: report.Schema, Command: command, Mode: mode, Results: append([]report.Result{}, results...),
		OK: !slices.ContainsFunc(results, func(result report.Result) bool { return result.Error != nil }),
	}
}

// Failure is the report of a command that failed before it came to any target.
func Failure(command string, mode report.Mode, err error) report.Report {
	failure := NewReport(command, mode)
	failure.OK, failure.Error = false, fault.From(err)
	sanitiseError(failure.Error, fault.Ours("--help"))
	return failure
}
