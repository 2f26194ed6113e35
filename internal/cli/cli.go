// Package cli turns a command line into calls on the engine, and reports into
// text or JSON. It decides nothing.
//
// Reports go to stdout. Progress, and errors that belong to no target, go to
// stderr. Questions go to the controlling terminal.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/importer"
	"github.com/spark-remote/spark-remote/report"
)

// A Program is what main provides.
type Program struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Lanes          []lane.Handle
}

// An app is one run of the program. A command returns an error only if it has
// printed nothing; otherwise it sets status.
type app struct {
	Program
	command     *cobra.Command // the one that runs, once its flags are read
	homeFlag    string
	defaultHome string // the demo's
	json        bool
	verbose     bool
	key         keyFlags
	reports     []string // each is FORMAT=FILE
	status      int
}

// Run executes a command line, without the program's name, and returns the exit status.
func (p Program) Run(ctx context.Context, args []string) int {
	return (&app{Program: p}).run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	stdout, stderr := &stream{to: a.Stdout}, &stream{to: a.Stderr}
	a.Stdout, a.Stderr = stdout, stderr
	root := a.root()
	root.SetArgs(append([]string{}, args...))
	command, err := root.ExecuteContextC(ctx)
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(command.CommandPath(), root.Name()), " "), " ")
	if err != nil {
		failure := outcome.Failure(name, report.ReadOnly, a.explain(ctx, command, args, err))
		a.finish(failure, nil)
		withdrawReports(command, args, failure)
	}
	a.checkOutput(name, stdout, stderr)
	return a.status
}

// explain gives a command's error its code and its next command.
func (a *app) explain(ctx context.Context, command *cobra.Command, args []string, err error) error {
	if _, known := errors.AsType[*report.Error](err); ctx.Err() != nil {
		err = fault.New(report.Interrupted, fault.OnClient(command.CommandPath()+" --help"), "interrupted")
	} else if !known {
		// Cobra's own errors are about the command line, which it may not have read to the end.
		message := strings.Join(strings.Fields(err.Error()), " ")
		err = fault.New(report.Usage, fault.OnClient(command.CommandPath()+" --help"), "%s", message)
		ours := args[:slices.Index(append(slices.Clone(args), "--"), "--")]
		a.json = slices.Contains(ours, "--json") || slices.Contains(ours, "--json=true")
	}
	return err
}

// The help lists commands in the order of their use.
func init() { cobra.EnableCommandSorting = false }

// Commands returns the command tree, for manual pages and for tests of its surface.
func Commands() *cobra.Command { return (&app{}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "spark-remote",
		Short: "Check a remote machine before anyone changes it, without handing out a shell",
		Long: `spark-remote tells you whether a machine is the right one, reachable,
least-privileged and healthy. It runs fixed, hash-verified probes and nothing else.

Exit status: 0 ready, 1 not ready, 2 wrong usage or configuration, 3 refused by
policy, 4 host key not trusted, 130 interrupted.`,
		Example: `  spark-remote demo
  spark-remote add web deploy@web.example.com
  spark-remote doctor web
  spark-remote smoke web`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlag)
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.PersistentFlags().StringVar(&a.homeFlag, "home", "",
		"the `folder` of targets, pins and state (default $SPARK_REMOTE_HOME, else ~/.spark-remote)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false,
		"trace each step on stderr, redacted and with times")
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		a.command = command
		if a.verbose {
			command.SetContext(trace.To(command.Context(), a.Stderr))
		}
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Check targets", []*cobra.Command{
			a.doctorCommand(),
			a.smokeCommand(),
			a.probeCommand(),
			a.cleanupCommand(),
			a.learnCommand(),
		}},
		{"See them over time", []*cobra.Command{
			a.statusCommand(),
			a.historyCommand(),
			a.diffCommand(),
			a.watchCommand(),
			a.bundleCommand(),
		}},
		{"Deploy", []*cobra.Command{
			a.deployCommand(),
			a.rollbackCommand(),
			a.releasesCommand(),
		}},
		{"Manage targets", []*cobra.Command{
			a.addCommand(),
			a.trustCommand(),
			a.listCommand(),
			a.showCommand(),
			a.setCommand(),
			a.removeCommand(),
			a.importCommand(),
			a.profileCommand(),
			a.authorizeCommand(),
			a.secretCommand(),
		}},
		{"Guard agents", []*cobra.Command{
			a.agentCommand(),
			a.gateCommand(),
			a.mcpCommand(),
			a.runCommand(),
			a.approveCommand(),
			a.auditCommand(),
			a.redactCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.demoCommand(), a.versionCommand(), checksTopic())
	polish(root)
	return root
}

// parent makes a command that only holds others. Without a Run of its own,
// cobra would answer a mistyped subcommand with help and exit 0.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var names []string
			for _, child := range command.Commands() {
				names = append(names, child.Name())
			}
			return errors.New(use + " needs one of: " + strings.Join(names, ", "))
		},
	}
	command.AddCommand(children...)
	return command
}

func (a *app) home() (state.Home, error) { return state.Locate(cmp.Or(a.homeFlag, a.defaultHome)) }

// withEngine adapts a command that needs the engine.
func (a *app) withEngine(
	run func(ctx context.Context, e *engine.Engine, args []string) error,
) func(*cobra.Command, []string) error {
	return a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		options := engine.Options{
			Home: inv.Home, Lanes: inv.Lanes, Key: inv.Key, AskSecret: inv.AskSecret, SSHAliases: inv.SSHAliases,
		}
		return run(ctx, engine.New(options), args)
	})
}

// withInventory adapts a command that reads or edits targets and pins.
func (a *app) withInventory(
	run func(ctx context.Context, inv *inventory.Inventory, args []string) error,
) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		home, err := a.home()
		if err != nil {
			return err
		}
		key, err := a.key.read()
		if err != nil {
			return err
		}
		options := inventory.Options{
			Home:       home,
			Lanes:      a.Lanes,
			Key:        key,
			AskSecret:  terminal.AskSecret,
			SSHAliases: importer.SSHAliases,
		}
		return run(command.Context(), inventory.New(options), args)
	}
}
