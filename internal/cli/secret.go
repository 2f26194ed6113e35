package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/secret"
	"github.com/spark-remote/spark-remote/report"
)

type secretDocument struct {
	report.Report
	// Names are those that were listed, set or removed.
	Names []string `json:"names"`
}

func (a *app) secretCommand() *cobra.Command {
	oneName := func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give one name, and no value: " +
				"that comes from the terminal or stdin, since other users can read a command line")
		}
		return secret.CheckName(args[0])
	}
	set := &cobra.Command{
		Use:               "set NAME",
		Short:             "Store a secret, from the terminal or stdin",
		Args:              oneName,
		ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Set stores a value in the operating system's keyring. These names have a use:

  passphrase.TARGET, passphrase.KEYFILE   the passphrase of an SSH key
  MODAL_TOKEN_ID, MODAL_TOKEN_SECRET      Modal's credentials
  E2B_API_KEY                             E2B's
  RAILWAY_TOKEN, RAILWAY_API_TOKEN        Railway's
  any other                               a variable for run --secret NAME`,
		Example: "  spark-remote secret set passphrase.id_ed25519\n  spark-remote secret set HF_TOKEN < token.txt",
		RunE: a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
			// Nobody should type a passphrase only to learn that there is no keyring.
			_, replaced, err := secret.Get(ctx, args[0])
			if err != nil {
				return err
			}
			value, err := a.readSecret(ctx, args[0])
			if err == nil {
				err = inv.SetSecret(ctx, args[0], value)
			}
			if replaced {
				return a.finishSecret(args, err, "Replaced "+args[0]+" in the keyring.")
			}
			return a.finishSecret(args, err, "Stored "+args[0]+" in the keyring.")
		}),
	}
	list := &cobra.Command{
		Use:   "list",
		Short: "List the names of the stored secrets",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			names, err := secret.List(command.Context())
			if err == nil && len(names) == 0 && !a.json {
				printerTo(a.Stderr).Line("There are no secrets yet.")
			}
			return a.finishSecret(names, err, names...)
		},
	}
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Delete a secret", Args: oneName, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
			return a.finishSecret(args, inv.RemoveSecret(ctx, args[0]), "Removed "+args[0]+" from the keyring.")
		}),
	}
	return parent("secret", "Keep passphrases and tokens in the OS keyring", set, list, remove)
}

func (a *app) finishSecret(names []string, err error, lines ...string) error {
	if err != nil {
		return err
	}
	document := secretDocument{outcome.Report("secret", report.ReadOnly), names}
	a.finishWith(&document.Report, &document, func(out render.Printer) {
		for _, line := range lines {
			out.Line("%s", line)
		}
	})
	return nil
}

// readSecret drops what a shell or an editor adds: a byte order mark, and line breaks at the end.
func (a *app) readSecret(ctx context.Context, name string) (string, error) {
	if terminal.Is(a.Stdin) {
		return terminal.AskSecret(ctx, "Value of "+name+": ")
	}
	var data []byte
	read := make(chan error, 1)
	go func() {
		var err error
		// What is cut off at this length is still too long when it was UTF-16.
		data, err = io.ReadAll(io.LimitReader(a.Stdin, 4*secret.MaxValueBytes))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-read:
		if err == nil {
			data, err = textfile.Clean(data)
		}
		if err != nil {
			next := fault.Ours("secret set %s", name)
			return "", fault.New(report.Usage, next, "can't take the value from stdin: %v", err)
		}
		return strings.TrimRight(string(data), "\n"), nil
	}
}
