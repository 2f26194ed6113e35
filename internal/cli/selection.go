package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
)

// A selector reads a command's selection once its flags are parsed. It takes the names that were given.
type selector func(names []string) (engine.Selection, error)

// selectionFlags gives a command the flags that select targets, and those that spread the work on them.
func (a *app) selectionFlags(command *cobra.Command) selector {
	pick := a.pickFlags(command)
	timeout := command.Flags().Duration("timeout", inventory.DefaultTimeout, "the time that each target gets")
	parallel := command.Flags().Int("parallel", inventory.DefaultParallel, "how many targets to work on at once")
	return func(names []string) (engine.Selection, error) {
		if *timeout <= 0 || *parallel <= 0 {
			return engine.Selection{}, errors.New("--timeout and --parallel must be above zero")
		}
		selection, err := pick(names)
		selection.Timeout = *timeout
		if command.Flags().Changed("parallel") {
			selection.Parallel = *parallel
		}
		return selection, err
	}
}

// pickFlags is selectionFlags for a command that connects to nothing.
func (a *app) pickFlags(command *cobra.Command) selector {
	var selection engine.Selection
	flags := command.Flags()
	tags := a.tagFlag(command)
	flags.BoolVar(&selection.All, "all", false, "select every target")
	flags.BoolVar(&selection.Failed, "failed", false, "select the targets whose latest doctor or smoke failed")
	flags.StringSliceVar(&selection.Exclude, "exclude", nil, "leave out this `name` or pattern; may be repeated")
	shard := flags.String("shard", "", "take only part `I/N` of the selection, split by a hash of the name")
	command.RegisterFlagCompletionFunc("exclude", a.completeNames)
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = a.completeNames
	}
	return func(names []string) (engine.Selection, error) {
		var err error
		selection.Names = names
		if selection.Tags, err = tags(); err != nil {
			return selection, err
		}
		if flags.Changed("exclude") && len(selection.Exclude) == 0 {
			return selection, errors.New("--exclude needs a value")
		}
		if flags.Changed("shard") {
			selection.Shard, err = parseShard(*shard)
		}
		return selection, err
	}
}

// selectedOnPurpose is for a command that edits targets. An unset variable in a script must not select the only one.
func selectedOnPurpose(command *cobra.Command, selected selector, names []string) (engine.Selection, error) {
	selection, err := selected(names)
	if err == nil && len(names)+len(selection.Tags) == 0 && !selection.All && !selection.Failed {
		err = fmt.Errorf("%s needs one or more names, or else --tag, --all or --failed", command.Name())
	}
	return selection, err
}

func (a *app) tagFlag(command *cobra.Command) func() ([]string, error) {
	tags := command.Flags().StringSlice("tag", nil, "select the targets that have this `tag`; may be repeated")
	command.RegisterFlagCompletionFunc("tag", a.completeTags)
	return func() ([]string, error) {
		// An unset variable in a script must not widen the selection.
		if command.Flags().Changed("tag") && len(*tags) == 0 {
			return nil, errors.New("--tag needs a value")
		}
		return *tags, nil
	}
}

func parseShard(text string) (inventory.Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return inventory.Shard{}, fmt.Errorf("--shard is %q, but must be I/N with I from 1 to N, such as 2/4", text)
	}
	return inventory.Shard{Index: index, Count: count}, nil
}
