package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/render"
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
