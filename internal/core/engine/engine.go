// Package engine is the pipeline that every action on a target goes through. It is
// the only caller of Lane.Open.
//
// An action is a function that calls the engine. The engine still owns the order of the steps,
// because each needs the value of the one before, and only the engine makes those values:
//
//	Job.Admit    the manifest, the approval, the audited intent and the lease; gives a Permit
//	Permit.Open  the connection and the freshness check; gives a Session
//	Job.End      the cleanup and the audited outcome
package engine

import (
	"context"
	"iter"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// Options say where the engine works and for whom.
type Options struct {
	Home  state.Home
	Lanes []lane.Handle
	// Caller is added to the local user's name in the audit log.
	Caller string
	// Scope, if not empty, hides every target that has none of these tags.
	Scope []string
	// ForAgent keeps a doctor from moving the baseline of drift, and from lifting a failure under --strict.
	ForAgent bool
	// ReadOnly refuses every mutation of a target.
	ReadOnly bool
	// Key, if it is set, replaces the keys of every hop.
	Key lane.GivenKey
	// AskSecret prompts for a passphrase. If it is nil, nothing prompts.
	AskSecret func(ctx context.Context, prompt string) (string, error)
	// SSHAliases, if not nil, lists the hosts of the user's ssh_config. It is only for advice.
	SSHAliases func() []string
	Observer   Observer
}

// An Observer hears of work as it happens, from many goroutines, and only in
// sanitised values. Any field may be nil.
type Observer struct {
	Selected func(mode report.Mode, count int)
	Planned  func(report.Result) // before a mutation
	Examined func(report.Result) // after a doctor that came first, if the action goes on
	Progress func(target, doing string)
	Finished func(report.Result)
}

// A Selection names the targets of a command, and says how to spread the work.
type Selection = inventory.Selection

// An Engine holds no configuration between calls. Each call reads the home anew.
type Engine struct {
	Options
	log *audit.Log
}

// New touches no file.
func New(options Options) *Engine {
	return &Engine{Options: options, log: audit.Open(options.Home)}
}

func (e *Engine) inventory() *inventory.Inventory {
	return inventory.New(inventory.Options{
		Home: e.Home, Lanes: e.Lanes, Caller: e.Caller, Scope: e.Scope, Key: e.Key,
		AskSecret: e.AskSecret, Progress: e.Observer.Progress, SSHAliases: e.SSHAliases,
	})
}

// List describes the selected targets, or all of them, without connecting.
func (e *Engine) List(command string, selection Selection) report.Report {
	return e.inventory().List(command, selection)
}

// History gives what has changed on the selected targets, or on all of them, without connecting.
func (e *Engine) History(selection Selection, since time.Time) (iter.Seq[report.Result], error) {
	return e.inventory().History(selection, since)
}

// Note audits a call that came to no target: a listing, or one that was turned
// away first. Nothing was changed, so a failure to record it fails nothing.
func (e *Engine) Note(r report.Report, params string) {
	record := audit.Record{
		Actor: audit.Actor(e.Caller), Action: r.Command, Params: params,
		Decision: capability.Allow, Outcome: string(report.Pass),
	}
	if r.Error != nil {
		record.Decision = capability.Deny
		record.Outcome = string(report.Refused)
		record.Code = r.Error.Code
	}
	e.log.Append(record)
}
