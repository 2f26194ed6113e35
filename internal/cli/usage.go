package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
)

// briefExamples are for the commands that need only one line. The keys are command paths.
var briefExamples = map[string]string{
	"agent install":   "codex",
	"agent uninstall": "codex",
	"agent check":     "codex",
	"agent pin":       "codex",
	"approve":         "3f9a1c0e5b7d2468",
	"audit":           "--target web",
	"audit verify":    "",
	"cleanup":         "web --dry-run",
	"demo":            "",
	"gate allow":      "3f9a1c0e",
	"gate clear":      "nightly",
	"gate hook":       "--agent codex < event.json",
	"gate kill":       "nightly",
	"gate status":     "nightly",
	"gate suggest":    "",
	"list":            "--tag prod",
	"probe list":      "",
	"probe run":       "doctor web",
	"probe show":      "doctor",
	"profile list":    "",
	"releases":        "shop --tag prod",
	"remove":          "web",
	"secret list":     "",
	"secret remove":   "HF_TOKEN",
	"show":            "web",
	"version":         "--json",
}

// polish gives each command an example, and our words for a wrong number of arguments.
func polish(command *cobra.Command) {
	var ofChildren []string
	for _, child := range command.Commands() {
		polish(child)
		first, _, _ := strings.Cut(child.Example, "\n")
		ofChildren = append(ofChildren, first)
	}
	if arguments, isBrief := briefExamples[pathOf(command)]; isBrief {
		command.Example = strings.TrimRight("  "+command.CommandPath()+" "+arguments, " ")
	}
	if command.Example == "" {
		command.Example = strings.Join(ofChildren, "\n")
	}
	validate := command.Args
	if validate == nil {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		return explainArguments(command, args, validate(command, args))
	}
}

func pathOf(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), command.Root().Name()+" ")
}

// explainArguments does not repeat the arguments, since one may be a secret.
func explainArguments(command *cobra.Command, args []string, err error) error {
	if err == nil {
		return nil
	}
	if !strings.Contains(err.Error(), "arg(s)") && !strings.HasPrefix(err.Error(), "unknown command") {
		return err
	}
	_, wanted, _ := strings.Cut(command.Use, " ")
	given := "no argument"
	if len(args) > 0 {
		given = excerpt.Count(len(args), "argument")
	}
	switch {
	case command.HasSubCommands():
		var names []string
		for _, child := range command.Commands() {
			names = append(names, child.Name())
		}
		return fmt.Errorf("unknown command %q; %s has: %s", args[0], pathOf(command), strings.Join(names, ", "))
	case wanted == "":
		return fmt.Errorf("%s takes no argument, but was given %d", pathOf(command), len(args))
	}
	return fmt.Errorf("%s takes %s, but was given %s", pathOf(command), wanted, given)
}

func explainFlag(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if meant, likely := nearest.To(unknown.GetSpecifiedName(), names); likely {
			return fmt.Errorf("unknown flag --%s; did you mean --%s?", unknown.GetSpecifiedName(), meant)
		}
		return fmt.Errorf("unknown flag --%s", unknown.GetSpecifiedName())
	} else if ok {
		return fmt.Errorf("unknown flag -%s; a long flag starts with two dashes", unknown.GetSpecifiedName())
	}
	if empty, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return fmt.Errorf("--%s needs a value", empty.GetFlag().Name)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		kinds := map[string]string{
			"duration": "a length of time, such as 30s or 5m",
			"int":      "a whole number",
			"bool":     "true or false",
		}
		if kind, isKnown := kinds[invalid.GetFlag().Value.Type()]; isKnown {
			return fmt.Errorf("--%s takes %s, but was given %q", invalid.GetFlag().Name, kind, invalid.GetValue())
		}
	}
	return err
}

// onlyOneOf refuses a command line that has two of the flags.
func onlyOneOf(command *cobra.Command, names ...string) {
	earlier := command.PreRunE
	command.PreRunE = func(command *cobra.Command, args []string) error {
		given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !command.Flags().Changed(name) })
		if len(given) > 1 {
			return fmt.Errorf("--%s and --%s can't be used together; give one of them", given[0], given[1])
		}
		if earlier != nil {
			return earlier(command, args)
		}
		return nil
	}
}
