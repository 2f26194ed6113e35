package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/deploy"
	"github.com/spark-remote/spark-remote/report"
)

type authorizeDocument struct {
	report.Report
	inventory.Authorization
}

func (a *app) authorizeCommand() *cobra.Command {
	var options inventory.AuthorizeOptions
	command := &cobra.Command{
		Use:   "authorize NAME",
		Short: "Print an authorized_keys line that locks a key to our probes",
		Long: `Authorize prints one line for the account's ~/.ssh/authorized_keys. With it the
server lets the target's key run this release's probes and nothing else: no shell,
no files, no forwarding. It must replace any other line for the same key.
It can ask only the checks that the target declares now, so print it again after
a change to those.
A line from an earlier release keeps working, with that release's probes.`,
		Example: "  spark-remote authorize web\n  spark-remote authorize gate -i ci_key.pub --jump",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: a.completeNames,
	}
	a.key.addTo(command)
	command.Flags().Lookup("identity").Usage = "the `file` of the key to lock, or its .pub"
	command.Flags().Lookup("identity-env").Usage = "lock the key that this `variable` holds"
	command.Flags().BoolVar(&options.Jump, "jump", false, "also permit tunnels to exactly the targets behind this one")
	apps := command.Flags().StringArray("deploy", nil,
		"also permit deploys of this `app`, to its path alone; may be repeated")
	command.RegisterFlagCompletionFunc("deploy", a.completeApps)
	command.RunE = a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		for _, name := range *apps {
			app, err := deploy.LoadApp(inv.Home, name)
			if err := cmp.Or(err, app.CheckForHosts()); err != nil {
				return err
			}
			options.Deploy = append(options.Deploy, app.Grant())
		}
		authorization, err := inv.Authorize(ctx, args[0], options)
		if err != nil {
			return err
		}
		// stdout holds the line alone, so that it can be appended to a file.
		remarks := printerTo(a.Stderr)
		remarks.Line("This line is for the key %s.", authorization.Key)
		for _, warning := range authorization.Warnings {
			remarks.Line("warning: %s", warning)
		}
		document := authorizeDocument{outcome.Report("authorize", report.ReadOnly), authorization}
		a.finishWith(&document.Report, &document, func(out render.Printer) { out.Line("%s", authorization.Line) })
		return nil
	})
	return command
}
