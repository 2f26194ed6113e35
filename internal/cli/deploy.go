package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/deploy"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) deployCommand() *cobra.Command {
	var options deploy.Options
	command := &cobra.Command{
		Use:   "deploy APP [NAME...] --from DIR",
		Short: "Plan a release of an app, and with --apply switch to it",
		Long: `Deploy prints a plan, and changes nothing without --apply. With it, a host goes
back by itself unless the release becomes healthy. It needs a fresh doctor and an
approval. An app is apps/APP.toml in the home:

  version = 1
  path = "~/shop"
  runner = "process"    # or "none", or "systemd"
  start = ["bin/shop", "--port", "8080"]
  health = "http://127.0.0.1:8080/healthz"`,
		Example: "  spark-remote deploy shop web --from build\n  spark-remote " +
			"deploy shop --tag prod --from build --apply --doctor",
		PreRunE: func(*cobra.Command, []string) error {
			if options.From == "" {
				return errors.New("deploy needs --from DIR")
			}
			return options.Check()
		},
	}
	command.Flags().StringVar(&options.From, "from", "", "the `folder` that holds the built release")
	command.MarkFlagDirname("from")
	command.Flags().StringVar(&options.Label, "label", "", "a `text` that releases shows, and rollback --to takes")
	command.Flags().StringArrayVar(&options.Include, "include", nil,
		"send the files that match this `pattern`, although they look secret")
	return a.switching(command, &options)
}

func (a *app) rollbackCommand() *cobra.Command {
	options := deploy.Options{Rollback: &deploy.Rollback{}}
	command := &cobra.Command{
		Use:     "rollback APP [NAME...]",
		Short:   "Plan a return to an earlier good release, and with --apply switch to it",
		Example: "  spark-remote rollback shop web --apply --doctor",
		PreRunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("to") && options.Rollback.To == "" {
				return errors.New("--to needs a value")
			}
			return nil
		},
	}
	command.Flags().StringVar(&options.Rollback.To, "to", "",
		"the `release` to go to, by its label or the start of its id (default the last that all hosts had before)")
	return a.switching(command, &options)
}

// switching completes deploy and rollback, which differ only in where the release comes from.
func (a *app) switching(command *cobra.Command, options *deploy.Options) *cobra.Command {
	command.Flags().BoolVar(&options.Apply, "apply", false, "carry out the plan")
	command.Flags().BoolVar(&options.Doctor, "doctor", false, "run doctor first, on the same connection")
	return a.onApp(command, func(ctx context.Context, e *engine.Engine, selection engine.Selection, app deploy.App) {
		shown := a.newScreen(e, command.Name())
		e.Observer = engine.Observer{Progress: shown.progress}
		options.App = app
		options.Confirm = confirmation("This " + command.Name() + " needs your approval.")
		var plans []report.Result
		options.Planned = func(planned report.Report) {
			plans = planned.Results
			if !a.json {
				a.keepFlagsInReport(&planned)
				out := printerTo(a.Stdout)
				out.Heading(planned.Mode, command.Name()+" "+app.Name+", "+excerpt.Count(len(planned.Results), "target"))
				out.DeployPlans(planned.Results)
			}
		}
		r := deploy.Run(ctx, e, selection, *options)
		shown.erase()
		a.finish(r, func(out render.Printer) { out.DeployOutcomes(r, plans) })
	})
}

func (a *app) releasesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "releases APP [NAME...]",
		Short: "Show which release is live, which are kept, and whether a deploy was interrupted",
	}
	return a.onApp(command, func(ctx context.Context, e *engine.Engine, selection engine.Selection, app deploy.App) {
		r := e.Perform(ctx, selection, deploy.Releases(app))
		a.finish(r, func(out render.Printer) {
			out.Heading(r.Mode, "releases "+app.Name)
			out.Releases(r.Results)
		})
	})
}

// onApp makes a command take an app and then a selection.
func (a *app) onApp(
	command *cobra.Command, work func(context.Context, *engine.Engine, engine.Selection, deploy.App),
) *cobra.Command {
	command.Args = cobra.MinimumNArgs(1)
	command.ValidArgsFunction = func(command *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(given) > 0 {
			return a.completeNames(command, given[1:], typed)
		}
		home, _ := a.home()
		return deploy.AppNames(home), cobra.ShellCompDirectiveNoFileComp
	}
	selected := a.selectionFlags(command)
	a.key.addTo(command)
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		selection, err := selected(args[1:])
		if err != nil {
			return err
		}
		app, err := deploy.LoadApp(e.Home, args[0])
		if err == nil {
			work(ctx, e, selection, app)
		}
		return err
	})
	return command
}
