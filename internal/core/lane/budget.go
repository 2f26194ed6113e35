package lane

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A budget is one deadline for all of a target's phases, which stands still
// while the wait is ours: a queue, a prompt, an image build with its own limit.
type budget struct {
	mu     sync.Mutex
	timer  *time.Timer
	due    time.Time
	paused int
	since  time.Time
}

type budgetKey struct{}

// WithBudget is context.WithTimeout with a clock that Pause can stop. The
// context reports no Deadline; ask Remaining.
func WithBudget(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	b := &budget{due: time.Now().Add(limit), timer: time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })}
	return context.WithValue(ctx, budgetKey{}, b), func() {
		b.timer.Stop()
		cancel(context.Canceled)
	}
}

// Pause stops the clock of ctx's budget, if it has one, until resume is called.
func Pause(ctx context.Context) (resume func()) {
	b, ok := ctx.Value(budgetKey{}).(*budget)
	if !ok {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paused++; b.paused == 1 {
		b.timer.Stop()
		b.since = time.Now()
	}
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.paused--; b.paused == 0 {
			b.due = b.due.Add(time.Since(b.since))
			b.timer.Reset(time.Until(b.due))
		}
	})
}

// Remaining is the time that ctx has left: by its deadline, else by its budget,
// else 30 seconds, so that there is always a limit to give a call.
func Remaining(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	b, ok := ctx.Value(budgetKey{}).(*budget)
	if !ok {
		return 30 * time.Second
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paused > 0 {
		return b.due.Sub(b.since)
	}
	return time.Until(b.due)
}

// TimedOut tells a context that ran out of time from one that was interrupted.
func TimedOut(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), context.DeadlineExceeded)
}

// Take waits for room in a semaphore. The wait does not count against the target's time.
func Take(ctx context.Context, semaphore chan struct{}) (release func(), err error) {
	defer Pause(ctx)()
	select {
	case semaphore <- struct{}{}:
		return sync.OnceFunc(func() { <-semaphore }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
