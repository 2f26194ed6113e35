package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/engine"
)

func (a *app) approveCommand() *cobra.Command {
	var identityFile string
	command := &cobra.Command{
		Use:   "approve REQUEST",
		Short: "Sign one request that a refused run or deploy has left",
		Long: `Approve shows a request at the terminal and, if you agree, signs it with your SSH
key, whose public half must be among run.approvers in policy.toml. The approval
is for that exact command, target and manifest. It expires, and works once.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.Flags().StringVarP(&identityFile, "identity", "i", "",
		"sign with this key `file` (default: ssh-agent, then the usual key files)")
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		r := e.Approve(ctx, args[0], identityFile, confirmation("A command asks for your approval."))
		a.finish(r, func(out render.Printer) {
			if result := r.Results[0]; result.Error != nil {
				out.Failure(result)
			} else {
				out.Checks(result)
				out.Line("Approved. The refused command can now be given again.")
			}
		})
		return nil
	})
	return command
}

// confirmation asks at the terminal. It is nil if there is none.
func confirmation(title string) engine.Confirm {
	if !terminal.Present() {
		return nil
	}
	return func(ctx context.Context, lines []string) (bool, error) {
		answer, err := terminal.Ask(ctx, title+"\n  "+strings.Join(lines, "\n  ")+"\nType yes to allow it once: ")
		return strings.EqualFold(answer, "yes"), err
	}
}
