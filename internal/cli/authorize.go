package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/deploy"
	"github.com/spark-remote/spark-remote/report"
)

type authorizeDocument struct {
	report.Report
	// Line, Key and Warnings repeat those of the authorization, if there is exactly one.
	Line           string                    `json:"authorized_keys_line,omitempty"`
	Key            string                    `json:"key,omitempty"`
	Warnings       []string                  `json:"warnings,omitempty"`
	Authorizations []inventory.Authorization `json:"authorizations"`
}

func (a *app) authorizeCommand() *cobra.Command {
	var options inventory.AuthorizeOptions
	var authority *string
	command := &cobra.Command{
		Use:   "authorize [NAME...]",
		Short: "Print authorized_keys lines that lock a key to our probes",
		Long: `Authorize prints a line for the ~/.ssh/authorized_keys of each target's account.
With it the server lets the key run our probes and the target's declared checks,
and nothing else: no shell, no files, no forwarding. Remove any other line for
the same key.

With --by, the line trusts an authority, and what the key may ask is in a
certificate in the home. After a change of checks or an upgrade, run it again and
read what is newly allowed. The lines stay the same. The authority is as strong
as a login key, so use a person's own, and never give it to CI.

Without --by, the line itself holds the hashes, and must then be replaced.
Dropbear takes only that kind.`,
		Example: `  spark-remote authorize --all -i ci_key.pub --by ~/.ssh/id_ed25519
  spark-remote authorize gate -i ci_key.pub --by ~/.ssh/id_ed25519 --jump
  spark-remote authorize router`,
	}
	selected := a.pickFlags(command)
	a.key.addTo(command)
	flags := command.Flags()
	flags.Lookup("identity").Usage = "the `file` of the key to lock, or its .pub"
	flags.Lookup("identity-env").Usage = "lock the key that this `variable` holds"
	flags.Var(optional{&authority}, "by", "certify it with the key in this `file`, or a .pub whose key is in ssh-agent")
	flags.BoolVar(&options.Jump, "jump", false, "on jump hosts, also permit tunnels to exactly the targets behind them")
	apps := flags.StringArray("deploy", nil, "also permit deploys of this `app`, to its path alone; may be repeated")
	command.RegisterFlagCompletionFunc("deploy", a.completeApps)
	command.RunE = a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		selection, err := selected(args)
		if err != nil {
			return err
		}
		if authority != nil {
			if !isKeyPath(*authority) {
				return errors.New("--by takes the path of the authority's key file, or of its .pub")
			}
			options.By = localPath(*authority)
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(*apps))) {
			app, err := deploy.LoadApp(inv.Home, name)
			if err := cmp.Or(err, app.CheckForHosts()); err != nil {
				return err
			}
			options.Deploy = append(options.Deploy, app.Grant())
		}
		all, err := inv.Authorize(ctx, selection, options)
		if err != nil {
			return err
		}
		a.printAuthorizations(all, options.By != "")
		return nil
	})
	return command
}

// printAuthorizations keeps stdout for the lines, so that it can be appended to a file.
func (a *app) printAuthorizations(all []inventory.Authorization, certified bool) {
	remarks := printerTo(a.Stderr)
	var keys, allowed, warnings sharedRemarks
	for _, one := range all {
		keys.add(one.Key, one.Target)
		for _, text := range one.NewlyAllowed {
			allowed.add(text, one.Target)
		}
		for _, warning := range one.Warnings {
			warnings.add(warning, one.Target)
		}
	}
	for _, key := range keys.texts {
		remarks.Line("This locks the key %s, on %s.", key, keys.whose(key))
	}
	if len(allowed.texts) > 0 {
		remarks.Line("Newly allowed; review this before you commit the certificates:")
	} else if certified {
		remarks.Line("Nothing is newly allowed.")
	}
	for _, text := range allowed.texts {
		remarks.Line("  %s  on %s", text, allowed.whose(text))
	}
	for _, warning := range warnings.texts {
		remarks.Line("warning: %s: %s", warnings.whose(warning), warning)
	}
	for _, one := range all {
		if len(one.SSHDConfig) > 0 {
			remarks.Line("For the end of the sshd_config of %s:", one.Target)
		}
		for _, line := range one.SSHDConfig {
			remarks.Line("%s", line)
		}
	}
	document := authorizeDocument{Report: outcome.Report("authorize", report.ReadOnly), Authorizations: all}
	if len(all) == 1 {
		document.Line, document.Key, document.Warnings = all[0].Line, all[0].Key, all[0].Warnings
	}
	a.finishWith(&document.Report, &document, func(out render.Printer) {
		for _, one := range all {
			if len(all) > 1 {
				out.Line("# %s", one.Target)
			}
			out.Line("%s", one.Line)
		}
	})
}
