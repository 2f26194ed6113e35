package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/cli/mcp"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) mcpCommand() *cobra.Command {
	var options engine.Options
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Serve doctor, smoke and the read-only probes to an agent, over MCP on stdio",
		Long: `Mcp lets an agent check the targets that you have registered, under the same
rules as the command line. No tool adds, trusts or changes a target, or takes a
host or a path. Only run, which --run adds, takes a command. Every call is audited with the client's name.`,
		Example: "  spark-remote mcp --read-only --tag agents",
		Args:    cobra.NoArgs,
	}
	command.Flags().BoolVar(&options.ReadOnly, "read-only", false, "refuse all that would change a target")
	command.Flags().StringSliceVar(&options.Scope, "tag", nil,
		"serve only the targets that have this `tag`; may be repeated")
	workspace := command.Flags().String("run", "",
		"add the tool run, which works on a copy of this `folder` in a sandbox")
	timeout := command.Flags().Duration("timeout", engine.DefaultTimeout, "the time limit for each target")
	command.MarkFlagDirname("run")
	command.RegisterFlagCompletionFunc("tag", a.completeTags)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		a.json = false // stdout is the protocol's
		// An unset variable in a client's settings must not widen the scope.
		if (command.Flags().Changed("tag") && len(options.Scope) == 0) || slices.Contains(options.Scope, "") {
			return fault.New(report.Usage, fault.Ours("mcp --help"), "--tag needs a value")
		}
		if options.Home, err = a.home(); err != nil {
			return err
		}
		options.Lanes = a.Lanes
		info, err := os.Stat(*workspace)
		if command.Flags().Changed("run") && (err != nil || !info.IsDir() || options.ReadOnly) {
			next := fault.Ours("mcp --help")
			return fault.New(report.Usage, next, "--run needs a folder, and does not go with --read-only")
		}
		version, _ := built()
		server := mcp.Options{
			Engine: options, Timeout: *timeout, Workspace: *workspace, Version: version, Amend: a.keepFlagsInReport,
		}
		err = mcp.Serve(command.Context(), server, a.Stdin, a.Stdout)
		return errors.Join(err, command.Context().Err())
	}
	return command
}
