// Package trace writes the lines of -v: each step of a command, with its time.
//
// The trace travels in the context, so code that is not being traced pays nothing.
package trace

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
)

type sink struct {
	started time.Time
	mu      sync.Mutex // guards out
	out     io.Writer
}

type tracer struct {
	*sink
	target string
}

type key struct{}

// To returns a context whose steps are written to out.
func To(ctx context.Context, out io.Writer) context.Context {
	return context.WithValue(ctx, key{}, tracer{sink: &sink{started: time.Now(), out: out}})
}

// For returns a context whose steps are labelled with a target's name.
func For(ctx context.Context, target string) context.Context {
	current, tracing := ctx.Value(key{}).(tracer)
	if !tracing {
		return ctx
	}
	return context.WithValue(ctx, key{}, tracer{current.sink, target})
}

// Step writes one line. The line is redacted, so it may quote a host.
func Step(ctx context.Context, format string, args ...any) {
	current, tracing := ctx.Value(key{}).(tracer)
	if !tracing {
		return
	}
	line := outcome.CleanLine(current.target + ": " + outcome.ShortenHome(fmt.Sprintf(format, args...)))
	current.mu.Lock()
	defer current.mu.Unlock()
	fmt.Fprintf(current.out, "%7.3fs  %s\n", time.Since(current.started).Seconds(), line)
}

type counterKey struct{}

// Counting returns a context whose long searches tell progress how far they are, from several goroutines.
func Counting(ctx context.Context, progress func(done, total int)) context.Context {
	return context.WithValue(ctx, counterKey{}, progress)
}

// Count tells the context's listener, if it has one.
func Count(ctx context.Context, done, total int) {
	if progress, ok := ctx.Value(counterKey{}).(func(int, int)); ok {
		progress(done, total)
	}
}
