package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show each target's latest doctor and its age, without connecting",
		Long: `Status shows what the latest doctors found, by default for every target.
It exits 1 if one of them failed, or if a target has had none.`,
		Example: "  spark-remote status\n  spark-remote status --tag prod --report html=fleet.html",
	}
	selected := a.pickFlags(command)
	addJUnitFlag(command.Flags(), &a.reports)
	addReportFlag(command.Flags(), &a.reports)
	command.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
		selection, err := selected(args)
		if err != nil {
			return err
		}
		files, err := openReports(command.Name(), a.reports)
		if err != nil {
			return err
		}
		r := inv.Status(selection)
		a.finish(r, func(out render.Printer) { out.Status(r) })
		a.writeReports(files, inv.Home, r)
		return nil
	})
	return command
}

func (a *app) historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "history [NAME...]",
		Short:   "Show what changed between doctors, without connecting",
		Example: "  spark-remote history web --since 7d",
	}
	selected := a.pickFlags(command)
	since := command.Flags().String("since", "", "show only the changes of this last `time`, such as 12h or 7d")
	command.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
		selection, err := selected(args)
		if err != nil {
			return err
		}
		var start time.Time
		if command.Flags().Changed("since") {
			var length units.Duration
			if length.UnmarshalText([]byte(*since)) != nil || length <= 0 {
				return fmt.Errorf("--since is %q, but must be a time with a unit, such as 12h or 7d", *since)
			}
			start = time.Now().Add(-time.Duration(length))
		}
		r := inv.History(selection, start)
		a.finish(r, func(out render.Printer) { out.History(r.Results) })
		return nil
	})
	return command
}
