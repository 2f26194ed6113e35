package watch

import (
	"context"
	"os"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/report"
)

// A follower does one target's rounds. Each has its own goroutine, so a stuck target delays no other.
type follower struct {
	name string
	stop context.CancelFunc
	// wake asks for a round at once. While it holds a value, the round under way is about the past.
	wake chan struct{}

	// Only the goroutine of Run uses these.
	subject  record.Subject
	recorded time.Time // when the record was written, as of the last look
}

func (w *Watch) follow(ctx context.Context, f *follower, times schedule) {
	series := w.rounds.Series(f.name)
	defer series.Close()
	var memory memory
	for due := times.first; ; due = times.after(time.Now()) {
		select {
		case <-ctx.Done():
			return
		case <-f.wake:
		case <-time.After(time.Until(due)):
		}
		result := series.Next(ctx)
		now := time.Now().UTC()
		result.LatestDoctor = &report.LatestDoctor{Status: result.Status, Time: now}
		w.show(ctx, f, result, memory.events(result, now))
	}
}

// show drops a result that comes after its target's rounds were stopped, or after it was withdrawn.
func (w *Watch) show(ctx context.Context, f *follower, result report.Result, events []Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if len(f.wake) == 0 {
		w.results[f.name] = result
	}
	w.announce(events...)
}

// withdrawIfOutranked takes a result off the page and the metrics, and asks for a round at once. It does so
// if the target is no longer what was examined, or if another process's doctor has failed since our pass.
func (w *Watch) withdrawIfOutranked(f *follower, subject record.Subject) {
	was := f.subject
	f.subject = subject
	if !was.Covers(subject) {
		w.replace(f, func(report.Result) (report.Result, bool) { return pending(f.name), true })
		return
	}
	info, err := os.Stat(record.Path(w.home, f.name))
	if err != nil || info.ModTime().Equal(f.recorded) {
		return
	}
	f.recorded = info.ModTime()
	latest, _ := record.Read(w.home, f.name)
	if !latest.HasDoctor() || latest.Passed {
		return
	}
	w.replace(f, func(shown report.Result) (report.Result, bool) {
		failure := *latest.Result
		failure.LatestDoctor = &report.LatestDoctor{Status: failure.Status, Time: latest.Ended}
		return failure, shown.Error == nil && latest.Ended.After(shown.LatestDoctor.Time)
	})
}

func (w *Watch) replace(f *follower, change func(shown report.Result) (report.Result, bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	result, changed := change(w.results[f.name])
	if !changed {
		return
	}
	w.results[f.name] = result
	select {
	case f.wake <- struct{}{}:
	default:
	}
}
