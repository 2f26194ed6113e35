package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) doctorCommand() *cobra.Command {
	var options check.DoctorOptions
	command := &cobra.Command{
		Use:   "doctor [NAME...]",
		Short: "Is it the right machine, reachable, least-privileged and healthy?",
		Long: `Doctor logs in once and runs read-only probes. A fact that contradicts the
target's manifest, expectations or declared checks fails; a mere risk warns.
A passing doctor is what smoke and run need before they change anything.

One NAME that is no target yet may be a host in ~/.ssh/config, or USER@HOST.
On a terminal, doctor shows the route and the key that ssh trusts, and asks once.`,
		Example: "  spark-remote doctor web\n  spark-remote doctor --tag prod " +
			"--strict --junit doctor.xml\n  spark-remote doctor new-vm --wait 3m",
	}
	command.Flags().BoolVar(&options.Strict, "strict", false, "make warnings fail")
	command.Flags().DurationVar(&options.Wait, "wait", 0,
		"keep trying a machine or a service that is still starting for this long")
	addReportFlag(command.Flags(), &a.reports)
	a.onSelection(command, 0,
		func(ctx context.Context, e *engine.Engine, selection engine.Selection, _ []string) report.Report {
			defer tuneForFleet(e)()
			return e.Perform(ctx, selection, check.Doctor(options))
		})
	examine := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) != 1 || slices.ContainsFunc([]string{"tag", "all", "failed"}, command.Flags().Changed) {
			return examine(command, args)
		}
		return a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
			name, err := a.targetFor(ctx, inv, args[0])
			if err != nil {
				return err
			}
			return examine(command, []string{name})
		})(command, args)
	}
	return command
}

func (a *app) smokeCommand() *cobra.Command {
	var options check.SmokeOptions
	command := &cobra.Command{
		Use:   "smoke [NAME...]",
		Short: "Make a small change, and prove that it was cleaned up",
		Long: `Smoke makes a private temp folder, writes a file, reads it back, runs a child
process, removes it all and checks that it is gone. It is refused unless a
recent doctor of the same target has passed.`,
		Example: "  spark-remote smoke web --doctor",
		PreRunE: func(*cobra.Command, []string) error {
			if options.DryRun && len(a.reports) > 0 {
				return errors.New("a dry run checks nothing, so it has no --report or --junit")
			}
			return nil
		},
	}
	command.Flags().BoolVar(&options.Doctor, "doctor", false, "run doctor first, on the same connection")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would happen, without connecting")
	addReportFlag(command.Flags(), &a.reports)
	return a.onSelection(command, 0,
		func(ctx context.Context, e *engine.Engine, selection engine.Selection, _ []string) report.Report {
			options.Confirm = confirmation("This smoke needs your approval.")
			return e.Perform(ctx, selection, check.Smoke(options))
		})
}

func (a *app) cleanupCommand() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{Use: "cleanup [NAME...]", Short: "Remove what dead runs left behind, and only that"}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed")
	return a.onSelection(command, 0,
		func(ctx context.Context, e *engine.Engine, selection engine.Selection, _ []string) report.Report {
			return e.Perform(ctx, selection, check.Cleanup(dryRun))
		})
}
