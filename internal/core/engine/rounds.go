package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A lane does not try a rejected login again. After this many rounds, new lanes do.
const roundsPerLaneSet = 5

// Rounds perform a read-only command again and again, and follow edits to the home.
type Rounds struct {
	engine    *Engine
	command   Command
	selection Selection
	every     time.Duration
	now       func() time.Time
	first     []string // what the selection meant at the start

	mu     sync.Mutex // guards the rest
	batch  *batch
	good   map[string]goodTarget
	lanes  *laneSet // for new logins
	logins string   // a digest of all that those lanes' logins depend on
}

// A goodTarget is the last definition of a target that could be read.
type goodTarget struct {
	inventory.Resolved
	login string
}

// Repeat prepares rounds that come at the given interval. Call Reload before the first, and Close after the last.
func (e *Engine) Repeat(selection Selection, command Command, every time.Duration) *Rounds {
	command.Mode = report.ReadOnly
	// Without its monotonic reading, the clock also counts the time that this machine sleeps.
	now := func() time.Time { return time.Now().Round(0) }
	return &Rounds{engine: e, command: command, selection: selection, every: every, now: now}
}

// A Roster is what Reload found.
type Roster struct {
	Names []string
	// Paid are left out, because they cost money and were not named.
	Paid []string
	// Subjects say what a doctor of each target is about.
	Subjects map[string]record.Subject
	// Broken holds the edits that are not in use, by the name of the target or the file.
	Broken map[string]error
}

// Reload reads the home again. Where a file has become unreadable, what it last said stays in use.
// After an error nothing has changed. Only one goroutine may call it.
func (r *Rounds) Reload() (Roster, error) {
	b := r.engine.newBatch(r.command)
	b.timeout = cmp.Or(r.selection.Timeout, inventory.DefaultTimeout)
	roster := Roster{Subjects: map[string]record.Subject{}, Broken: map[string]error{}}
	if err := r.loadSharedFiles(b, roster.Broken); err != nil {
		return Roster{}, err
	}
	names, err := r.selectNames(b.config)
	if err != nil {
		return Roster{}, err
	}
	good := map[string]goodTarget{}
	var logins []string
	for _, name := range names {
		resolved, err := b.config.Resolve(name)
		isSound := err == nil
		if last, known := r.good[name]; !isSound && known {
			roster.Broken[name] = err
			resolved, isSound = last.Resolved, true
		}
		// A pattern does not name a target.
		isNamed := slices.Contains(r.selection.Names, name)
		if isSound && resolved.Target.Manifest.Cost != capability.CostFreeLocal && !isNamed {
			roster.Paid = append(roster.Paid, name)
			continue
		}
		roster.Names = append(roster.Names, name)
		if isSound {
			good[name] = goodTarget{resolved, b.config.LoginDigest(resolved)}
			logins = append(logins, good[name].login)
			roster.Subjects[name] = b.config.Subject(resolved)
		}
	}
	b.resolve = func(name string) (inventory.Resolved, error) {
		if target, known := good[name]; known {
			return target.Resolved, nil
		}
		return b.config.Resolve(name)
	}
	r.adopt(b, good, state.Digest(logins))
	return roster, nil
}

// loadSharedFiles reads the pins and the policy. At the start, a broken one is an error.
func (r *Rounds) loadSharedFiles(b *batch, broken map[string]error) error {
	if r.batch == nil {
		return cmp.Or(b.config.KeepPinsIfBroken(nil), b.loadPolicy())
	}
	if err := b.config.KeepPinsIfBroken(r.batch.config); err != nil {
		broken["known_hosts"] = err
	}
	if err := b.loadPolicy(); err != nil {
		broken["policy.toml"] = err
		b.policy = r.batch.policy
	}
	return nil
}

// selectNames is strict at the start. Later, targets may come and go.
func (r *Rounds) selectNames(config *inventory.Snapshot) ([]string, error) {
	selection := r.selection
	if r.batch == nil {
		names, err := config.Select("watch", selection)
		r.first = names
		return names, err
	}
	isRemoved := func(name string) bool { return !config.HasFile(name) }
	if selection.Failed || (!selection.All && len(selection.Tags) == 0) {
		return slices.DeleteFunc(slices.Clone(r.first), isRemoved), nil
	}
	selection.Exclude = slices.DeleteFunc(slices.Clone(selection.Exclude), isRemoved)
	names, err := config.Select("watch", selection)
	if fault.Is(err, report.TargetUnknown) {
		return nil, nil
	}
	return names, err
}

func (r *Rounds) adopt(b *batch, good map[string]goodTarget, logins string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batch = b
	r.good = good
	if old := r.lanes; old != nil {
		isYoung := r.now().Sub(old.made) < min(roundsPerLaneSet*r.every, loginLife/3)
		if isYoung && logins == r.logins && !old.suspect.Load() {
			return
		}
		old.release()
	}
	r.lanes = newLaneSet(b.config, r.now())
	r.logins = logins
}

// Close ends what the targets shared, once each Series is closed too.
func (r *Rounds) Close() {
	if r.lanes != nil {
		r.lanes.release()
	}
}

// A Series is the rounds of one target. One goroutine uses it.
type Series struct {
	name    string
	keeper  keeper
	audited string // a digest of the last outcome in the audit log
}

// Series begins the rounds of a target. The caller must close it.
func (r *Rounds) Series(name string) *Series { return &Series{name: name, keeper: keeper{rounds: r}} }

// Close ends the target's connection.
func (s *Series) Close() { s.keeper.drop() }

// Next performs one round. If a doctor with a later login disagrees with it, only a new login can settle that.
func (s *Series) Next(ctx context.Context) report.Result {
	j := s.perform(ctx)
	if j.superseded && ctx.Err() == nil {
		if s.keeper.conn != nil {
			s.keeper.lanes.suspect.Store(true) // A bastion's login may be as old.
		}
		s.keeper.drop()
		j = s.perform(ctx)
	}
	return outcome.Finish(j.Result, nil)
}

// perform audits a round if it logged in, or if its outcome is new.
func (s *Series) perform(ctx context.Context) *Job {
	k, r := &s.keeper, s.keeper.rounds
	r.mu.Lock()
	b, target, lanes := r.batch, r.good[s.name], r.lanes.hold()
	r.mu.Unlock()
	defer lanes.release()
	j := b.newJob(s.name, lanes.config)
	k.prepare(target.login, lanes)
	if backend.IsHost(target.Target.Backend) {
		j.keeper = k
	}
	j.setOutcome(ctx, r.command.Action(ctx, j))
	if k.conn != nil && j.Result.Error != nil && j.Result.Error.Retriable && history.StoppedBy(j.Result) != "" {
		k.lanes.suspect.Store(true)
		k.drop()
	}
	if digest := outcomeDigest(j.Result); j.loggedIn || (digest != s.audited && ctx.Err() == nil) {
		j.auditOutcome()
		s.audited = digest
	}
	return j
}

func outcomeDigest(result report.Result) string {
	parts := []string{string(history.StoppedBy(result))}
	for _, check := range result.Checks {
		// Drift goes from skip to pass in the second round, which is no news.
		if check.ID != history.Drift || check.Status == report.Warn {
			parts = append(parts, check.ID, string(check.Status))
		}
	}
	return state.Digest(parts)
}
