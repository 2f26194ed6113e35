// Package watch repeats doctor on a selection, tells what changes, and serves the latest results.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// slowestReload is the longest that an edit to the home goes unnoticed.
const slowestReload = 10 * time.Second

// definition is the check of an event about a file, and not about a doctor.
const definition = "definition"

// A Watch holds the latest doctor of each target.
type Watch struct {
	// Roster is what the watch began with.
	Roster engine.Roster

	home   state.Home
	rounds *engine.Rounds
	every  time.Duration
	// timeout is the longest that a round takes.
	timeout time.Duration

	queue   chan Event
	dropped atomic.Int64 // events that found the queue full

	mu      sync.Mutex // guards the rest
	results map[string]report.Result
	broken  map[string]*report.Error // the edits that are not in use
}

// New reads the home, and connects to nothing.
func New(e *engine.Engine, selection engine.Selection, every time.Duration) (*Watch, error) {
	rounds := e.Repeat(selection, check.Doctor(check.DoctorOptions{Repeats: true}), every)
	roster, err := rounds.Reload()
	if err != nil {
		return nil, err
	}
	if len(roster.Names) == 0 && len(roster.Paid) > 0 {
		rounds.Close()
		return nil, fault.New(report.Usage, fault.Ours("watch %s", roster.Paid[0]),
			"these targets all cost money, so watch needs their names")
	}
	w := &Watch{Roster: roster, home: e.Home, rounds: rounds, every: every, results: map[string]report.Result{}}
	w.timeout = cmp.Or(selection.Timeout, inventory.DefaultTimeout)
	for _, name := range roster.Names {
		w.results[name] = pending(name)
	}
	return w, nil
}

func pending(name string) report.Result {
	return outcome.Finish(report.Result{Target: name}, fault.New(report.NoFindings, fault.Ours("doctor %s", name),
		"its first round has not ended yet"))
}

// Run returns once ctx has ended and every connection is closed. It calls tell from one goroutine.
func (w *Watch) Run(ctx context.Context, tell func(Event)) {
	w.queue = make(chan Event, 10_000)
	var telling sync.WaitGroup
	telling.Go(func() { w.tellEach(tell) })
	defer telling.Wait()
	defer close(w.queue)
	defer w.rounds.Close()
	var followers sync.WaitGroup
	defer followers.Wait()
	following := map[string]*follower{}
	reloads := time.NewTicker(min(w.every, slowestReload))
	defer reloads.Stop()
	for roster := w.Roster; ; {
		for name, f := range following {
			if !slices.Contains(roster.Names, name) {
				f.stop()
				delete(following, name)
				w.forget(name)
				continue
			}
			w.withdrawIfOutranked(f, roster.Subjects[name])
		}
		fresh := slices.DeleteFunc(slices.Clone(roster.Names), func(name string) bool { return following[name] != nil })
		for i, name := range fresh {
			rounds, stop := context.WithCancel(ctx)
			f := &follower{name: name, stop: stop, subject: roster.Subjects[name], wake: make(chan struct{}, 1)}
			following[name] = f
			w.show(rounds, f, pending(name), nil)
			followers.Go(func() { w.follow(rounds, f, newSchedule(time.Now(), w.every, i, len(fresh))) })
		}
		select {
		case <-ctx.Done():
			return
		case <-reloads.C:
			roster = w.reload(roster)
		}
	}
}

// announce never waits, so that a stalled reader of the output stops no round.
func (w *Watch) announce(events ...Event) {
	for _, event := range events {
		select {
		case w.queue <- event:
		default:
			w.dropped.Add(1)
		}
	}
}

func (w *Watch) tellEach(tell func(Event)) {
	for event := range w.queue {
		events := []Event{event}
		if count := w.dropped.Swap(0); count > 0 {
			events = append(events, newEvent("watch", "output", "pass", "warn",
				fmt.Sprintf("%d changes are left out, since nothing read them", count), nil))
		}
		for _, event := range events {
			event.Schema = report.Schema
			tell(event)
		}
	}
}

func (w *Watch) forget(name string) {
	w.mu.Lock()
	last := w.results[name]
	delete(w.results, name)
	w.mu.Unlock()
	w.announce(newEvent(name, history.Doctor, string(last.Status), history.None, "it is no longer selected", nil))
}

// reload tells of each broken edit once, and again when it is mended.
func (w *Watch) reload(last engine.Roster) engine.Roster {
	roster, err := w.rounds.Reload()
	if err != nil {
		roster = engine.Roster{Names: last.Names, Subjects: last.Subjects, Broken: map[string]error{"targets": err}}
	}
	broken := map[string]*report.Error{}
	for name, err := range roster.Broken {
		broken[name] = outcome.Failure("watch", report.ReadOnly, err).Error
		broken[name].Message += "; the last good definition stays in use"
	}
	w.mu.Lock()
	before := w.broken
	w.broken = broken
	w.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		if err := broken[name]; before[name] == nil || before[name].Message != err.Message {
			w.announce(newEvent(name, definition, "pass", "warn", err.Message, &err.Next))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if broken[name] == nil {
			w.announce(newEvent(name, definition, "warn", "pass", "it is no longer broken", nil))
		}
	}
	return roster
}

// Report returns the latest results, in name order. A broken edit is a warning on each target that it affects.
func (w *Watch) Report() report.Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	var results []report.Result
	for _, name := range slices.Sorted(maps.Keys(w.results)) {
		result := w.results[name]
		if err := cmp.Or(w.broken[name], w.broken["known_hosts"],
			w.broken["policy.toml"], w.broken["targets"]); err != nil {
			result.Checks = append(slices.Clip(result.Checks), fault.Warned(definition, err.Next, "%s", err.Message))
			outcome.SetStatus(&result, nil)
		}
		results = append(results, result)
	}
	return outcome.Report("watch", report.ReadOnly, results...)
}
