package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/importer"
	"github.com/spark-remote/spark-remote/report"
)

func hostKeyFlags(command *cobra.Command, trust *inventory.TrustOptions) {
	flags := command.Flags()
	flags.StringVar(&trust.Fingerprint, "fingerprint", "",
		"the host key's SHA256 `fingerprint`, learned by another route")
	flags.StringVar(&trust.HostKey, "host-key", "",
		"pin this public `key`, such as \"ssh-ed25519 AAAA…\", without connecting")
	onlyOneOf(command, "fingerprint", "host-key")
}

func (a *app) trustCommand() *cobra.Command {
	var trust inventory.TrustOptions
	command := &cobra.Command{
		Use:   "trust NAME",
		Short: "Pin a target's host key",
		Long: `Trust connects without logging in, and pins the key whose fingerprint you give.
Read that on the host's console or from its provisioning, not over this network:

  ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub

With --host-key or --known-hosts it connects to nothing. Only --known-hosts takes
several targets.`,
		Example: `  spark-remote trust web --fingerprint "$WEB_HOST_KEY"
  spark-remote trust web --host-key "$NEXT_PUBLIC_KEY" --add
  spark-remote trust --all --known-hosts ~/.ssh/known_hosts`,
	}
	flags := command.Flags()
	hostKeyFlags(command, &trust)
	flags.BoolVar(&trust.Replace, "replace", false, "replace the pins of a host whose key has changed")
	flags.BoolVar(&trust.Add, "add", false, "keep the host's other pins, to stage its next key")
	knownHosts := flags.String("known-hosts", "", "copy pins from this `file`, for the selected targets that have none")
	selected := a.pickFlags(command)
	a.key.addTo(command)
	onlyOneOf(command, "replace", "add", "known-hosts")
	onlyOneOf(command, "fingerprint", "host-key", "known-hosts")
	command.RunE = a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		selection, err := selected(args)
		switch {
		case err != nil:
			return err
		case *knownHosts != "":
			r := a.copyPins(ctx, inv, selection, *knownHosts)
			a.finish(r, func(out render.Printer) { out.List(r.Results) })
			return nil
		case flags.Changed("known-hosts"):
			return errors.New("--known-hosts needs a value")
		case len(args) != 1 || slices.ContainsFunc([]string{"tag", "all", "failed", "exclude", "shard"}, flags.Changed):
			return errors.New("trust takes one name, unless it is given --known-hosts")
		}
		return a.guided(command, &trust, func() report.Report { return inv.Trust(ctx, args[0], trust) })
	})
	return command
}

func (a *app) copyPins(
	ctx context.Context, inv *inventory.Inventory, selection inventory.Selection, knownHosts string,
) report.Report {
	r, notes := importer.CopyPins(ctx, inv, selection, knownHosts)
	for _, note := range notes {
		printerTo(a.Stderr).Line("note: %s", note)
	}
	return r
}

// guided runs add or trust, with the questions that a terminal allows.
func (a *app) guided(command *cobra.Command, trust *inventory.TrustOptions, work func() report.Report) error {
	for _, name := range []string{"fingerprint", "host-key"} {
		if flag := command.Flags().Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s is empty; in CI, the variable that fills it may be unset", name)
		}
	}
	headed := false
	if trust.Fingerprint == "" && trust.HostKey == "" && terminal.Present() {
		trust.Confirm = func(ctx context.Context, host report.Result, offered string) (string, error) {
			headed = true
			if !a.json {
				printerTo(a.Stdout).Heading(report.Mutating, readingKeyOf(host))
			}
			return askFingerprint(ctx, offered)
		}
	}
	r := work()
	a.finish(r, func(out render.Printer) {
		result := r.Results[0]
		if !headed {
			out.Heading(r.Mode, render.Subject(command.Name(), result))
		}
		if result.Error != nil {
			out.Failure(result)
			return
		}
		next := a.ours("doctor %s", result.Target)
		for _, check := range result.Checks {
			out.Line("  %s", check.Summary)
			if check.Next != nil && result.Identity.HostKey == "" {
				next = *check.Next
			}
		}
		out.Line("Saved.")
		out.Next(next, result.Target)
	})
	return nil
}

func readingKeyOf(host report.Result) string {
	return "the host key of " + render.Address(host) + "; not logged in"
}

func askFingerprint(ctx context.Context, offered string) (string, error) {
	prompt := "  " + offered + `
Get the true value by another route, such as the provider's console:
  ssh-keygen -lf /etc/ssh/ssh_host_` + strings.ToLower(strings.Fields(offered)[0]) + `_key.pub
If you can't, type "` + inventory.Unverified + `". An empty line pins nothing.
Paste that line: `
	for tries := 1; ; tries++ {
		answer, err := terminal.AskPaste(ctx, prompt)
		if err != nil {
			return "", fault.New(report.Interrupted, fault.Ours("list"), "interrupted; nothing was saved")
		}
		if answer == "" || strings.EqualFold(strings.Trim(answer, `"`), inventory.Unverified) {
			return strings.ToLower(strings.Trim(answer, `"`)), nil
		}
		if _, err = knownhosts.ParseFingerprints(answer); err == nil || tries == 3 {
			return answer, err
		}
		prompt = err.Error() + "\nPaste that line: "
	}
}
