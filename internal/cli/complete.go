package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/deploy"
	"github.com/spark-remote/spark-remote/targets"
)

// completeNames opens no target's file, since a person waits for it at each Tab.
func (a *app) completeNames(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if home, err := a.home(); err == nil {
		names, _ = inventory.New(inventory.Options{Home: home}).Names()
	}
	unwanted := func(name string) bool { return targets.CheckName(name) != nil || slices.Contains(given, name) }
	return slices.DeleteFunc(names, unwanted), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeTags(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	home, err := a.home()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return inventory.New(inventory.Options{Home: home}).Tags(), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeProfiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if home, err := a.home(); err == nil {
		profiles, _ := inventory.New(inventory.Options{Home: home}).ListProfiles()
		for _, profile := range profiles {
			names = append(names, profile.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeApps(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	home, err := a.home()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return deploy.AppNames(home), cobra.ShellCompDirectiveNoFileComp
}

// completeSetting completes a target's name, or the value of a key that names something of ours.
func (a *app) completeSetting(
	command *cobra.Command, given []string, typed string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	key, _, isSetting := strings.Cut(typed, "=")
	if !isSetting {
		return a.completeNames(command, given, typed)
	}
	var values []cobra.Completion
	switch strings.TrimRight(key, "+-") {
	case "use":
		values, _ = a.completeProfiles(command, nil, "")
	case "tags":
		values, _ = a.completeTags(command, nil, "")
	case "jump":
		values, _ = a.completeNames(command, given, "")
	}
	for i, value := range values {
		values[i] = typed[:strings.LastIndexAny(typed, "=,")+1] + value
	}
	return values, cobra.ShellCompDirectiveNoFileComp
}
