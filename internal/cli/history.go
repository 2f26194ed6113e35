package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/report"
)

// sinceFlag adds --since. The function that it returns gives 0 if the flag was not used.
func sinceFlag(command *cobra.Command, usage string) func() (time.Duration, error) {
	text := command.Flags().String("since", "", usage)
	return func() (time.Duration, error) {
		var length units.Duration
		if command.Flags().Changed("since") && length.UnmarshalText([]byte(*text)) != nil {
			return 0, fmt.Errorf("--since is %q, but must be a time with a unit, such as 12h or 7d", *text)
		}
		return time.Duration(length), nil
	}
}

func (a *app) historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "history [NAME...]",
		Short:   "Show what changed between doctors, without connecting",
		Example: "  spark-remote history web --since 7d",
	}
	selected := a.pickFlags(command)
	since := sinceFlag(command, "show only the changes of this last `time`, such as 12h or 7d")
	command.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
		selection, err := selected(args)
		length, sinceErr := since()
		if err := cmp.Or(err, sinceErr); err != nil {
			return err
		}
		var start time.Time
		if length > 0 {
			start = time.Now().Add(-length)
		}
		results, err := inv.History(selection, start)
		if err != nil {
			return err
		}
		// Nearly all that is read is garbage at once, so this keeps a large fleet's memory low.
		defer collectEarly()()
		if a.json {
			a.streamJSON("history", results)
			return nil
		}
		return a.printHistory(results)
	})
	return command
}

// streamJSON prints a read-only command's report, and holds only one result at a time.
func (a *app) streamJSON(command string, results iter.Seq[report.Result]) {
	out := bufio.NewWriter(a.Stdout)
	defer out.Flush()
	fmt.Fprintf(out, "{\n  \"schema\": %d,\n  \"command\": %q,\n  \"mode\": %q,\n  \"results\": [",
		report.Schema, command, report.ReadOnly)
	var failed []report.Result
	var one bytes.Buffer
	encoder := json.NewEncoder(&one)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("    ", "  ")
	separator := ""
	for result := range results {
		if result.Error != nil {
			a.keepFlagsInReport(&report.Report{Results: []report.Result{result}})
			failed = append(failed, result)
		}
		one.Reset()
		encoder.Encode(result)
		fmt.Fprintf(out, "%s\n    %s", separator, bytes.TrimSpace(one.Bytes()))
		separator = ","
	}
	fmt.Fprintf(out, "\n  ],\n  \"ok\": %t\n}\n", len(failed) == 0)
	a.status = outcome.ExitStatus(outcome.Report(command, report.ReadOnly, failed...))
}

func (a *app) printHistory(results iter.Seq[report.Result]) error {
	out := printerTo(a.Stdout)
	var lines timeSorter
	defer lines.close()
	var failed []report.Result
	for result := range results {
		if result.Error != nil {
			failed = append(failed, result)
		}
		for _, change := range result.History {
			var line bytes.Buffer
			render.Printer{Out: &line, Colour: out.Colour}.Change(result.Target, change)
			if err := lines.add(change.Time, line.Bytes()); err != nil {
				return err
			}
		}
	}
	if err := lines.writeTo(a.Stdout); err != nil {
		return err
	}
	a.finish(outcome.Report("history", report.ReadOnly, failed...), func(out render.Printer) {
		for _, result := range failed {
			out.Error(result.Error)
		}
		if len(lines.places)+len(failed) == 0 {
			out.Line("No change is recorded.")
		}
	})
	return nil
}
