package inventory

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A Rewrite replaces one of the files that people edit. Nil contents are a file
// that does not exist.
type Rewrite struct {
	path          string
	before, after []byte
	// note is added to the parameters in the audit log.
	note string
}

func (r Rewrite) put(contents []byte) error {
	if contents == nil {
		return state.RemoveFile(r.path)
	}
	if err := os.MkdirAll(filepath.Dir(r.path), 0o755); err != nil {
		return state.Unavailable(r.path, err)
	}
	return state.WriteFile(r.path, contents, 0o644)
}

// Reconfigure is the one way in which targets and pins change. plan runs under
// the lock, on a fresh snapshot. Its rewrites are audited first and made in
// stages; if one fails, those that were made are undone. A journal covers a crash.
func (inv *Inventory) Reconfigure(
	action, params string, names []string, plan func(*Snapshot) ([]Rewrite, error),
) error {
	unlock, err := inv.Home.Lock("config")
	if err != nil {
		return err
	}
	defer unlock()
	if err := inv.finishJournal(); err != nil {
		return err
	}
	s := inv.Snapshot()
	defer s.Close()
	rewrites, err := plan(s)
	if err != nil || len(rewrites) == 0 {
		return err
	}
	for _, change := range rewrites {
		params = strings.TrimSpace(params + " " + change.note)
	}
	run := state.NewID()
	records := func(outcome string) []audit.Record {
		var records []audit.Record
		for _, name := range names {
			records = append(records, audit.Record{
				Actor: inv.actor(), Target: name, Action: action, Run: run, Params: params,
				Decision: capability.Allow, Outcome: outcome,
			})
		}
		return records
	}
	if err := inv.log.Append(records(audit.Started)...); err != nil {
		return err
	}
	if err := inv.writeJournal(action, run, rewrites); err != nil {
		return err
	}
	if made, err := apply(rewrites); err != nil {
		inv.log.Append(records(string(report.Fail))...)
		return inv.undo(made, err)
	}
	state.RemoveFile(inv.journalPath())
	// The change is made, and its intent is on record. So a failure to write this is not an error.
	inv.log.Append(records(string(report.Pass))...)
	return nil
}

// undo keeps the journal if it can't put every file back.
func (inv *Inventory) undo(made []Rewrite, cause error) error {
	for _, change := range slices.Backward(made) {
		if change.put(change.before) != nil {
			failure := fault.From(cause)
			failure.Details = append(failure.Details,
				"Some files have changed. The next command changes the rest, once it can write them.")
			return failure
		}
	}
	state.RemoveFile(inv.journalPath())
	return cause
}

// CheckAndReconfigure tries a plan before it takes the lock, so that bad input creates no file.
func (inv *Inventory) CheckAndReconfigure(
	action, params string, names []string, plan func(*Snapshot) ([]Rewrite, error),
) error {
	s := inv.Snapshot()
	defer s.Close()
	if _, err := plan(s); err != nil {
		return err
	}
	return inv.Reconfigure(action, params, names, plan)
}

// auditRefusal records that a host's key was not accepted.
func (inv *Inventory) auditRefusal(action, name string, err error) {
	if known := fault.From(err); known != nil && outcome.IsIdentityFault(known.Code) {
		inv.log.Append(audit.Record{
			Actor: inv.actor(), Target: name, Action: action,
			Decision: capability.Deny, Outcome: string(report.Fail), Code: known.Code,
		})
	}
}
