package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/engine"
	"github.com/spark-remote/spark-remote/internal/inventory"
	"github.com/spark-remote/spark-remote/report"
)

// selectionFlags gives a command the flags that select targets. The function that it
// returns reads them once they are parsed, and takes the names that were given.
func (a *app) selectionFlags(command *cobra.Command) func(names []string) (engine.Selection, error) {
	var selection engine.Selection
	flags := command.Flags()
	flags.StringSliceVar(&selection.Tags, "tag", nil, "select the targets that have this `tag`; may be repeated")
	flags.BoolVar(&selection.All, "all", false, "select every target")
	flags.BoolVar(&selection.Failed, "failed", false, "select the targets whose latest doctor or smoke failed")
	flags.DurationVar(&selection.Timeout, "timeout", inventory.DefaultTimeout, "the time that each target gets")
	flags.IntVar(&selection.Parallel, "parallel", inventory.DefaultParallel, "how many targets to work on at once")
	command.RegisterFlagCompletionFunc("tag", a.completeTags)
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = a.completeNames
	}
	return func(names []string) (engine.Selection, error) {
		if selection.Timeout <= 0 || selection.Parallel <= 0 {
			return selection, errors.New("--timeout and --parallel must be above zero")
		}
		// An unset variable in a script must not widen the selection.
		if flags.Changed("tag") && len(selection.Tags) == 0 {
			return selection, errors.New("--tag needs a value")
		}
		selection.Names = names
		return selection, nil
	}
}

func (a *app) completeNames(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	for _, result := range a.registered() {
		if result.Error == nil && !slices.Contains(given, result.Target) {
			names = append(names, result.Target)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeTags(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var tags []string
	for _, result := range a.registered() {
		tags = append(tags, result.Tags...)
	}
	slices.Sort(tags)
	return slices.Compact(tags), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) registered() []report.Result {
	home, err := a.home()
	if err != nil {
		return nil
	}
	return engine.New(engine.Options{Home: home}).List("list", engine.Selection{}).Results
}
