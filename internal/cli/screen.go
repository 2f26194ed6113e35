package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// A screen shows a command on targets while it runs: plans before mutations,
// and on a terminal one line of progress.
type screen struct {
	app     *app
	command string
	started time.Time
	live    bool

	mu                  sync.Mutex // guards the rest, and the streams
	mode                report.Mode
	total, done, failed int
	headed              bool
	printed             []report.Check
	lastRisk            string
	drawn, asking       bool
}

// newScreen makes a screen the observer of an engine.
func (a *app) newScreen(e *engine.Engine, command string) *screen {
	s := &screen{app: a, command: command, started: time.Now(), live: terminal.Is(a.Stderr) && !a.verbose}
	e.Observer = engine.Observer{Selected: s.selected, Planned: s.planned, Progress: s.progress, Finished: s.finished}
	e.AskSecret = s.askSecret
	return s
}

func (s *screen) selected(mode report.Mode, count int) {
	s.mode, s.total = mode, count
	if count != 1 && !s.app.json {
		printerTo(s.app.Stdout).Heading(mode, s.command+", "+excerpt.Count(count, "target"))
	}
}

func (s *screen) planned(result report.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.app.json {
		return
	}
	s.erase()
	out := printerTo(s.app.Stdout)
	if s.total > 1 {
		out.PlanLine(result, s.lastRisk)
	} else {
		out.Heading(s.mode, render.Subject(s.command, result))
		out.Risk(result)
	}
	s.headed, s.lastRisk = true, result.Plan.Risk
}

func (s *screen) progress(target, doing string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw(target + ": " + doing)
}

func (s *screen) finished(result report.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done++; result.Error != nil {
		s.failed++
	}
	if s.total > 1 {
		s.draw(fmt.Sprintf("%d of %d done, %d not ready", s.done, s.total, s.failed))
	}
}

func (s *screen) askSecret(ctx context.Context, prompt string) (string, error) {
	s.setAsking(true)
	defer s.setAsking(false)
	return terminal.AskSecret(ctx, prompt)
}

func (s *screen) setAsking(asking bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.asking = asking
}

// draw keeps the line short, since one that wraps can't be erased.
func (s *screen) draw(text string) {
	if s.live && !s.asking {
		fmt.Fprintf(s.app.Stderr, "\r\x1b[K  %.72s", text)
		s.drawn = true
	}
}

func (s *screen) erase() {
	if s.drawn {
		fmt.Fprint(s.app.Stderr, "\r\x1b[K")
		s.drawn = false
	}
}

// conclude prints the report, below whatever has been shown already.
func (s *screen) conclude(r report.Report) {
	s.erase()
	s.app.finish(r, func(out render.Printer) {
		if len(r.Results) != 1 {
			again := ""
			if r.Mode != report.DryRun && s.command != "cleanup" && s.command != "probe logs" {
				again = s.app.ours("doctor --failed").Command
			}
			out.Logs(r.Results)
			out.Fleet(s.command, r, time.Since(s.started), again)
			return
		}
		if !s.headed {
			out.Heading(r.Mode, render.Subject(s.command, r.Results[0]))
		}
		out.Logs(r.Results)
		out.Outcome(s.command, r.Mode, r.Results[0])
	})
}
