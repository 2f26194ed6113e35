package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
)

func (a *app) diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "diff [NAME...]",
		Short: "Show where hosts differ from each other, or from how they were",
		Long: `Diff compares the system, the kernel, packages, enabled services, listeners, mounts,
and the declared sysctls and files. It names the hosts that differ from most, and
exits 1 if any does. Each diff keeps a snapshot, for a later --since.`,
		Example: "  spark-remote diff --tag web\n  spark-remote diff web --since 1d",
	}
	selected := a.selectionFlags(command)
	a.key.addTo(command)
	since := sinceFlag(command, "compare each host with how it was this `time` ago, such as 12h or 7d")
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		selection, err := selected(args)
		age, sinceErr := since()
		if err := cmp.Or(err, sinceErr); err != nil {
			return err
		}
		r := check.Diff(ctx, e, selection, age)
		a.finish(r, func(out render.Printer) {
			out.Heading(r.Mode, "diff, "+excerpt.Count(len(r.Results), "target"))
			out.Diff(r)
		})
		return nil
	})
	return command
}
