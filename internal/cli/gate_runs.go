package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

type gateDocument struct {
	report.Report
	Run *runStatus `json:"run,omitempty"`
}

type runStatus struct {
	Name     string      `json:"name"`
	Started  time.Time   `json:"started"`
	Killed   bool        `json:"killed"`
	KilledBy string      `json:"killed_by,omitempty"`
	Spent    gate.Amount `json:"spent"`
	Caps     gate.Amount `json:"caps"` // a hook's session has none on time or cost, shown as 0
	rules.Trace
}

// A runAction is what a command does to the run that it names.
type runAction func(ctx context.Context, e *engine.Engine, run string) error

// onRun makes a command about one run.
func (a *app) onRun(verb, short string, act runAction) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " RUN",
		Short:             short,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			if err := gate.CheckRun(args[0]); err != nil {
				return err
			}
			return act(ctx, e, args[0])
		}),
	}
}

func (a *app) gateStatusCommand() *cobra.Command {
	const short = "Show what a run has spent and done, and whether it is killed"
	return a.onRun("status", short, func(_ context.Context, e *engine.Engine, run string) error {
		g, err := openGate(e)
		if err != nil {
			return err
		}
		ledger, err := g.Status(run)
		if err != nil {
			return err
		} else if ledger == nil {
			return fault.New(report.Usage, fault.Ours("audit"), "the gate has seen no run named %s", run)
		}
		status := runStatus{
			redact.String(run),
			ledger.Started,
			ledger.KilledBy != "",
			redact.String(ledger.KilledBy),
			ledger.Spent,
			g.Caps(ledger.Hook),
			ledger.Trace,
		}
		if ledger.Hook {
			status.Caps.Milliseconds, status.Caps.MicroUSD = 0, 0
		}
		document := gateDocument{outcome.Report("gate", report.ReadOnly), &status}
		a.finishWith(&document.Report, document, func(out render.Printer) { status.print(out, ledger.Hook) })
		return nil
	})
}

func (s runStatus) print(out render.Printer, hook bool) {
	out.Line("run %s, started %s", s.Name, s.Started.Local().Format(time.DateTime))
	out.Line("  calls    %d of %d", s.Spent.Calls, s.Caps.Calls)
	out.Line("  written  %d of %d bytes", s.Spent.Written, s.Caps.Written)
	if !hook {
		elapsed := max(s.Spent.Milliseconds, time.Since(s.Started).Milliseconds())
		out.Line("  time     %d of %d s", elapsed/1000, s.Caps.Milliseconds/1000)
		out.Line("  cost     $%.2f of $%.2f", float64(s.Spent.MicroUSD)/1e6, float64(s.Caps.MicroUSD)/1e6)
	}
	done := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprint(s.Classes, s.Labels)))
	if len(done) > 0 {
		out.Line("  has done %s", strings.Join(done, ", "))
	}
	if s.Killed {
		out.Line("killed by %s. To go on: %s", s.KilledBy, fault.Ours("gate clear %s", s.Name).Command)
	}
}

func (a *app) gateKillCommand() *cobra.Command {
	const short = "Deny every later call of a run, and end it if it is a guarded run"
	return a.onRun("kill", short, func(_ context.Context, e *engine.Engine, run string) error {
		g, err := openGate(e)
		if err != nil { // a broken policy must not keep a run alive
			g, _ = gate.Open(e.Home, policy.Policy{})
		}
		if err := g.Kill(run); err != nil {
			return err
		}
		a.finish(outcome.Report("gate", report.Mutating), func(out render.Printer) {
			out.Line("Killed run %s. To let it go on: %s", run, fault.Ours("gate clear %s", run).Command)
		})
		return nil
	})
}

func (a *app) gateClearCommand() *cobra.Command {
	const short = "Forget a run's kill, taint and spending; needs a person at a terminal"
	return a.onRun("clear", short, func(ctx context.Context, e *engine.Engine, run string) error {
		g, err := openGate(e)
		if err != nil {
			return err
		}
		if !terminal.Present() {
			return fault.New(report.ApprovalRequired, fault.Ours("gate clear %s", run),
				"only a person clears a run, and there is no terminal to ask at")
		}
		question := "Type yes to forget the kill, taint and spending of run " + redact.String(run) + ": "
		if answer, err := terminal.Ask(ctx, question); err != nil {
			return err
		} else if !strings.EqualFold(answer, "yes") {
			return fault.New(report.ApprovalRequired, fault.Ours("gate status %s", run), "the run was not cleared")
		}
		if err := g.Clear(run); err != nil {
			return err
		}
		a.finish(outcome.Report("gate", report.Mutating), func(out render.Printer) { out.Line("Cleared run %s.", run) })
		return nil
	})
}
