package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/inventory"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/internal/render"
	"github.com/spark-remote/spark-remote/report"
)

func fingerprintFlag(command *cobra.Command, trust *inventory.TrustOptions) {
	command.Flags().StringVar(&trust.Fingerprint, "fingerprint", "", "the host key's SHA256 `fingerprint`, learned by another route")
}

func (a *app) trustCommand() *cobra.Command {
	var trust inventory.TrustOptions
	command := &cobra.Command{
		Use:   "trust NAME",
		Short: "Pin a target's host key",
		Long: `Trust connects without logging in, and pins the key whose fingerprint you give.
Read that on the host's console or from its provisioning, not over this network:

  ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNames,
	}
	fingerprintFlag(command, &trust)
	command.Flags().BoolVar(&trust.Replace, "replace", false, "replace the pins of a host whose key has changed")
	command.RunE = a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		return a.guided(command, &trust, func() report.Report { return inv.Trust(ctx, args[0], trust) })
	})
	return command
}

// guided runs add or trust, with the questions that a terminal allows.
func (a *app) guided(command *cobra.Command, trust *inventory.TrustOptions, work func() report.Report) error {
	if command.Flags().Changed("fingerprint") && strings.TrimSpace(trust.Fingerprint) == "" {
		return errors.New("--fingerprint is empty; in CI, the variable that fills it may be unset")
	}
	headed := false
	if trust.Fingerprint == "" && terminal.Present() {
		trust.Confirm = func(ctx context.Context, host report.Result, offered string) (string, error) {
			if headed = true; !a.json {
				printerTo(a.Stdout).Heading(report.ReadOnly, "first contact with "+render.Address(host)+"; not logged in")
			}
			return askFingerprint(ctx, offered)
		}
	}
	r := work()
	a.finish(r, func(out render.Printer) {
		result := r.Results[0]
		if !headed {
			out.Heading(report.ReadOnly, render.Subject(command.Name(), result))
		}
		if result.Error != nil {
			out.Failure(result)
			return
		}
		next := a.ours("doctor %s", result.Target)
		for _, check := range result.Checks {
			if out.Line("  %s", check.Summary); check.Next != nil && result.Identity.HostKey == "" {
				next = *check.Next
			}
		}
		out.Line("Saved.")
		out.Next(next, result.Target)
	})
	return nil
}

func askFingerprint(ctx context.Context, offered string) (string, error) {
	prompt := "  " + offered + `
Get the true value by another route, such as the provider's console:
  ssh-keygen -lf /etc/ssh/ssh_host_` + strings.ToLower(strings.Fields(offered)[0]) + `_key.pub
If you can't, type "` + inventory.Unverified + `". An empty line pins nothing.
Paste that line: `
	for tries := 1; ; tries++ {
		answer, err := terminal.Ask(ctx, prompt)
		if err != nil {
			return "", fault.New(report.Interrupted, fault.Ours("list"), "interrupted; nothing was saved")
		}
		if answer == "" || strings.EqualFold(strings.Trim(answer, `"`), inventory.Unverified) {
			return strings.ToLower(strings.Trim(answer, `"`)), nil
		}
		if _, err = hostkeys.ParseFingerprint(answer); err == nil || tries == 3 {
			return answer, err
		}
		prompt = err.Error() + "\nPaste that line: "
	}
}

type authorizeDocument struct {
	report.Report
	Line string `json:"authorized_keys_line"`
}

func (a *app) authorizeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "authorize NAME",
		Short: "Print an authorized_keys line that locks a key to our probes",
		Long: `Authorize prints one line for the account's ~/.ssh/authorized_keys. With it the
server lets the target's key run this release's probes and nothing else: no shell,
no files, no forwarding. It must replace any other line for the same key.
A line from an earlier release keeps working, with that release's probes.`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNames,
		RunE: a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
			line, err := inv.Authorize(ctx, args[0])
			if err == nil {
				document := authorizeDocument{outcome.Report("authorize", report.ReadOnly), line}
				a.finishWith(&document.Report, &document, func(out render.Printer) { out.Line("%s", line) })
			}
			return err
		}),
	}
}
