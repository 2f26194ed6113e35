package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) listCommand() *cobra.Command {
	command := &cobra.Command{Use: "list [NAME...]", Short: "List the targets"}
	selected := a.pickFlags(command)
	command.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
		selection, err := selected(args)
		if err != nil {
			return err
		}
		tags := selection.Tags
		r := inv.List("list", selection)
		a.finish(r, func(out render.Printer) {
			switch {
			case len(r.Results) > 0:
				out.List(r.Results)
			case selection.Shard.Count > 0:
				out.Line("This shard has no target.")
			case len(tags) > 0:
				out.Line("No target has the tag %s.", outcome.CleanLine(strings.Join(tags, " or ")))
			default:
				out.Line("There are no targets yet.")
				out.Next(a.ours("add --help"), "")
			}
		})
		return nil
	})
	return command
}

type showDocument struct {
	report.Report
	inventory.Details
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show NAME",
		Short:             "Show a target, its pins and its manifest",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeNames,
		RunE: a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
			var document showDocument
			document.Report, document.Details = inv.Show(args[0])
			a.finishWith(&document.Report, &document, func(out render.Printer) {
				result, file := document.Results[0], document.File
				if file == nil {
					printerTo(a.Stderr).Error(result.Error)
					return
				}
				out.Show(result, file.Enforced)
				out.Section("pins", pinRows(document.Pins))
				out.Section("declared checks", declarationRows(document.Declared))
				out.File(outcome.CleanLine(file.Path), file.Text)
			})
			return nil
		}),
	}
}

func declarationRows(declarations []inventory.Declaration) [][]string {
	var rows [][]string
	for _, declaration := range declarations {
		rows = append(rows, []string{declaration.ID, declaration.From, declaration.Text})
	}
	return rows
}

func pinRows(pins []inventory.Pin) [][]string {
	var rows [][]string
	for _, pin := range pins {
		remark := ""
		switch {
		case pin.Authority:
			remark = "certificate authority"
		case pin.Unverified:
			remark = "unverified " + pin.Date
		case pin.Date != "":
			remark = "verified " + pin.Date
		}
		rows = append(rows, []string{pin.Type, pin.Fingerprint, remark})
	}
	return rows
}

func (a *app) setCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set [NAME...] KEY=VALUE...",
		Short: "Change settings of targets",
		Long: `Set edits target files and keeps their comments. Keys are dotted, and an empty
value restores the default. A list is split at commas, unless it is written in
brackets as in TOML. KEY+=VALUE adds to a list, and KEY-=VALUE takes from it.
Every target changes, or none.`,
		Example: `  spark-remote set web db expect.commands=git,docker expect.min_disk_free=5GiB
  spark-remote set --tag prod expect.commands+=rsync`,
		ValidArgsFunction: a.completeSetting,
	}
	selected := a.pickFlags(command)
	command.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
		split := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "=") })
		if split < 0 {
			return errors.New("set needs its targets, and then one or more KEY=VALUE")
		}
		selection, err := selectedOnPurpose(command, selected, args[:split])
		if err != nil {
			return err
		}
		settings, err := parseAssignments(args[split:])
		if err != nil {
			return err
		}
		r := inv.Set(selection, settings)
		a.finish(r, func(out render.Printer) { out.List(r.Results) })
		return nil
	})
	return command
}

func (a *app) removeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove [NAME...]",
		Short: "Forget targets, with their caches, and their pins unless another uses them",
	}
	selected := a.pickFlags(command)
	command.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
		selection, err := selectedOnPurpose(command, selected, args)
		if err != nil {
			return err
		}
		r := inv.Remove(selection)
		a.finish(r, func(out render.Printer) {
			for _, result := range r.Results {
				drawRemoved(out, result)
			}
		})
		return nil
	})
	return command
}

func drawRemoved(out render.Printer, result report.Result) {
	text := "Removed " + result.Target
	for _, check := range result.Checks {
		text += "; " + check.Summary
	}
	out.Line("%s.", text)
	for _, check := range result.Checks {
		if check.Next != nil {
			out.Next(*check.Next, "")
		}
	}
	if result.Error != nil {
		out.Failure(result)
	}
}
