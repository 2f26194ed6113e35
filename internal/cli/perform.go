package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// selectionWork is a command's work on the selected targets. It gets the arguments that came before their names.
type selectionWork func(
	ctx context.Context, e *engine.Engine, selection engine.Selection, leading []string,
) report.Report

// onSelection makes a command run work on the selected targets, show its progress and write its reports.
// The first leading arguments are work's own, and the rest are names.
func (a *app) onSelection(command *cobra.Command, leading int, work selectionWork) *cobra.Command {
	selected := a.selectionFlags(command)
	a.key.addTo(command)
	addJUnitFlag(command.Flags(), &a.reports)
	command.Args = cobra.MinimumNArgs(leading)
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		selection, err := selected(args[leading:])
		if err != nil {
			return err
		}
		files, err := openReports(command.Name(), a.reports)
		if err != nil {
			return err
		}
		shown := a.newScreen(e, command.Name())
		if leading > 0 {
			shown.command = command.Parent().Name() + " " + args[0]
		}
		r := work(ctx, e, selection, args[:leading])
		shown.conclude(r)
		a.writeReports(files, e.Home, r)
		return nil
	})
	return command
}
