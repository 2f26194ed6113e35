package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/inventory"
	"github.com/spark-remote/spark-remote/internal/render"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the targets", Args: cobra.NoArgs,
		RunE: a.withInventory(func(_ context.Context, inv *inventory.Inventory, _ []string) error {
			r := inv.List("list", inventory.Selection{})
			a.finish(r, func(out render.Printer) {
				if len(r.Results) > 0 {
					out.List(r.Results)
					return
				}
				out.Line("There are no targets yet.")
				out.Next(a.ours("add --help"), "")
			})
			return nil
		}),
	}
}

type showDocument struct {
	report.Report
	File *inventory.Definition `json:"file,omitempty"`
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Show a target, its trust and its manifest", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNames,
		RunE: a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
			var document showDocument
			document.Report, document.File = inv.Show(args[0])
			a.finishWith(&document.Report, &document, func(out render.Printer) {
				if file := document.File; file != nil {
					out.Show(document.Results[0], file.Enforced, file.Path, file.Text)
				} else {
					printerTo(a.Stderr).Error(document.Results[0].Error)
				}
			})
			return nil
		}),
	}
}

func (a *app) setCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "set NAME... KEY=VALUE...",
		Short: "Change settings of targets",
		Long: `Set edits target files and keeps their comments. Keys are dotted, lists are split
at commas, and an empty value restores the default. Every target changes, or none.`,
		Example:           "  spark-remote set web db expect.commands=git,docker expect.min_disk_free=5GiB\n  spark-remote set web manifest.privilege=sudo-gated",
		ValidArgsFunction: a.completeNames,
		RunE: a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
			split := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "=") })
			if split < 1 {
				return errors.New("set needs one or more names, and then one or more KEY=VALUE")
			}
			settings, err := parseAssignments(args[split:])
			if err != nil {
				return err
			}
			r := inv.Set(args[:split], settings)
			a.finish(r, func(out render.Printer) { out.List(r.Results) })
			return nil
		}),
	}
}

func (a *app) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Forget a target, and its pin unless another uses it", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNames,
		RunE: a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
			r := inv.Remove(args[0])
			a.finish(r, func(out render.Printer) {
				text := "Removed " + args[0]
				for _, check := range r.Results[0].Checks {
					text += "; " + check.Summary
				}
				if out.Line("%s.", text); r.Results[0].Error != nil {
					out.Failure(r.Results[0])
				}
			})
			return nil
		}),
	}
}
