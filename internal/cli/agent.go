package cli

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/agent"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

type agentDocument struct {
	report.Report
	Changes []agent.Change `json:"changes,omitempty"`
	// Then is what a person must do before the hook is called.
	Then string `json:"then,omitempty"`
}

func (a *app) agentCommand() *cobra.Command {
	command := parent("agent", "Put the gate and the MCP server into a coding agent",
		a.agentInstallCommand(),
		a.onAgent("uninstall", "Take our hook and our MCP server out of an agent's settings", a.uninstallAgent),
		a.onAgent("check",
			"Is the hook installed, trusted and called, and are the other MCP servers as pinned?", a.checkAgent),
		a.onAgent("pin", "Review and pin an agent's other MCP servers; needs a person at a terminal", a.pinAgent),
	)
	command.Long = command.Short + ".\n\nAGENT is one of " + strings.Join(agent.Names(), ", ") + "."
	return command
}

func (a *app) onAgent(verb, short string, act func(context.Context, agent.Agent, state.Home) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " AGENT", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: oneOfWords(agent.Names()...),
		RunE: func(command *cobra.Command, args []string) error {
			chosen, err := agent.Named(args[0])
			if err != nil {
				return err
			}
			home, err := a.home()
			if err != nil {
				return err
			}
			return act(command.Context(), chosen, home)
		},
	}
}

// ownPath prefers the name on PATH, which outlives an upgrade where the real file may not.
func ownPath() string {
	running, _ := os.Executable()
	onPath, err := exec.LookPath("spark-remote")
	if resolved, _ := filepath.EvalSymlinks(onPath); err == nil && resolved == running {
		return onPath
	}
	return cmp.Or(running, "spark-remote")
}

func (a *app) agentInstallCommand() *cobra.Command {
	var setup agent.Setup
	var dryRun bool
	const short = "Add our hook and our MCP server to an agent's settings"
	command := a.onAgent("install", short, func(_ context.Context, chosen agent.Agent, home state.Home) error {
		if err := targets.CheckName(setup.Tag); err != nil {
			return err
		}
		setup.Program = ownPath()
		// An agent starts us with a bare environment.
		if usual, _ := state.Locate("~/.spark-remote"); usual != home {
			setup.Home = home.Dir
		}
		changes, err := chosen.Install(home, setup, dryRun)
		if err != nil {
			return err
		}
		document := agentDocument{
			outcome.Report("agent", engine.MutatingUnless(dryRun)),
			changes,
			chosen.AfterInstall(),
		}
		a.finishWith(&document.Report, &document, func(out render.Printer) {
			document.printChanges(out, "agent install "+chosen.Name)
			if dryRun {
				out.Line("Nothing was written.")
				return
			}
			out.Line("The hook uses the everyday preset. The server shows the targets with the tag %s.", setup.Tag)
			out.Line("%s", document.Then)
			out.Next(a.ours("agent check %s", chosen.Name), "")
		})
		return nil
	})
	command.Flags().StringVar(&setup.Tag, "tag", "agents", "the `tag` of the targets that the MCP server shows")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be written")
	return command
}

func (a *app) uninstallAgent(_ context.Context, chosen agent.Agent, home state.Home) error {
	changes, err := chosen.Uninstall(home)
	if err != nil {
		return err
	}
	document := agentDocument{Report: outcome.Report("agent", report.Mutating), Changes: changes}
	a.finishWith(&document.Report, &document, func(out render.Printer) {
		document.printChanges(out, "agent uninstall "+chosen.Name)
	})
	return nil
}

func (d agentDocument) printChanges(out render.Printer, subject string) {
	out.Heading(d.Mode, subject)
	var rows [][]string
	for _, change := range d.Changes {
		action := strings.Replace(change.Action, "kept", "yours is kept", 1)
		rows = append(rows, []string{"  " + change.What, action, change.Path})
	}
	out.Table(rows)
}

func (a *app) checkAgent(ctx context.Context, chosen agent.Agent, home state.Home) error {
	checks, err := chosen.Check(ctx, home, ownPath())
	if err == nil {
		a.finishAgent(report.ReadOnly, "check", chosen, checks)
	}
	return err
}

func (a *app) pinAgent(ctx context.Context, chosen agent.Agent, home state.Home) error {
	if !terminal.Present() {
		return fault.New(report.ApprovalRequired, fault.Ours("agent pin %s", chosen.Name),
			"only a person pins a server, and there is no terminal to ask at")
	}
	checks, err := chosen.Pin(ctx, home, ownPath(), func(lines []string, question string) (bool, error) {
		answer, err := terminal.Ask(ctx, strings.Join(lines, "\n")+"\n"+question)
		return strings.EqualFold(answer, "yes"), err
	})
	if err == nil {
		a.finishAgent(report.Mutating, "pin", chosen, checks)
	}
	return err
}

func (a *app) finishAgent(mode report.Mode, verb string, chosen agent.Agent, checks []report.Check) {
	result := report.Result{Target: chosen.Name, Checks: checks}
	result = outcome.Finish(result, outcome.CheckFailure(result, report.Fail))
	a.finish(outcome.Report("agent", mode, result), func(out render.Printer) {
		out.Heading(mode, "agent "+verb+" "+chosen.Name)
		out.Checks(result)
	})
}
