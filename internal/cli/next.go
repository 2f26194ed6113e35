package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/plainenv"
	"github.com/spark-remote/spark-remote/report"
)

// ours is a next command that keeps the flags of this one.
func (a *app) ours(format string, words ...string) report.Next {
	next := fault.Ours(format, words...)
	a.keepFlags(&next)
	return next
}

// keepFlags makes a next command of ours mean what this one meant: in the same home,
// with the same key, and as strictly. Only a stored command gets its key earlier, from the engine.
func (a *app) keepFlags(next *report.Next) {
	if next == nil || next.On == report.Target {
		return
	}
	rest, ours := strings.CutPrefix(next.Command, "spark-remote ")
	if !ours || strings.HasPrefix(rest, "--home ") {
		return
	}
	words := strings.Split(rest, " ")
	end := endOfFlags(words)
	words = slices.Insert(words, end, a.keptFlags(words[:end])...)
	if home, err := a.home(); a.homeFlag != "" && err == nil {
		words = slices.Insert(words, 0, "--home", fault.Quote(fault.Tilde(home.Dir)))
	}
	next.Command = "spark-remote " + strings.Join(words, " ")
}

// endOfFlags is the place of the first word that belongs to the shell or to another program.
func endOfFlags(words []string) int {
	quoted := false
	for i, word := range words {
		if !quoted && slices.Contains([]string{"--", "&&", "|", ">", ">>", "<"}, word) {
			return i
		}
		if strings.Count(strings.ReplaceAll(word, `\'`, ""), "'")%2 == 1 {
			quoted = !quoted
		}
	}
	return len(words)
}

// keptFlags returns those of this command's flags that the next one takes in the same sense, and lacks.
func (a *app) keptFlags(words []string) (kept []string) {
	if a.command == nil || slices.Contains(words, "--help") {
		return nil
	}
	next := findCommand(a.command.Root(), words)
	flags := next.Flags()
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(flag string) bool { return slices.Contains(words, flag) })
	}
	switch path, variable := a.key.path, a.key.variable; {
	case has("-i", "--identity-env"):
	case path != nil && isKeyPath(*path) && isKeyFlag(flags.Lookup("identity")):
		kept = append(kept, "-i", fault.Quote(localPath(*path)))
	case variable != nil && plainenv.IsName(*variable) && isKeyFlag(flags.Lookup("identity-env")):
		kept = append(kept, "--identity-env", *variable)
	}
	if given(a.command, "strict") == "true" && flags.Lookup("strict") != nil && !has("--strict") {
		kept = append(kept, "--strict")
	}
	// Without these, authorize would print a line of another kind, or one that permits less.
	if next == a.command && next.Name() == "authorize" && !has("--by") {
		kept = append(kept, a.lockFlags()...)
	}
	// In another command, --timeout may limit something else. A run writes out its own.
	isSame := next == a.command && next.Name() != "run"
	if timeout := given(a.command, "timeout"); timeout != "" && isSame && !has("--timeout") {
		kept = append(kept, "--timeout", timeout)
	}
	return kept
}

// lockFlags are the flags of this authorize that decide its lines.
func (a *app) lockFlags() (words []string) {
	if by := *a.command.Flags().Lookup("by").Value.(optional).value; by != nil && isKeyPath(*by) {
		words = append(words, "--by", fault.Quote(localPath(*by)))
	}
	if given(a.command, "jump") == "true" {
		words = append(words, "--jump")
	}
	apps, _ := a.command.Flags().GetStringArray("deploy")
	for _, app := range apps {
		words = append(words, "--deploy", fault.Quote(app))
	}
	return words
}

// findCommand only reads the tree, unlike cobra's Find. A server calls it from many goroutines.
func findCommand(command *cobra.Command, words []string) *cobra.Command {
	for _, child := range command.Commands() {
		if len(words) > 0 && child.Name() == words[0] {
			return findCommand(child, words[1:])
		}
	}
	return command
}

// isKeyFlag is false for the -i of add and of approve, which is not the key of a login.
func isKeyFlag(flag *pflag.Flag) bool {
	if flag == nil {
		return false
	}
	_, isOurs := flag.Value.(optional)
	return isOurs
}

// given is the value of a flag that is on the command line, or else empty.
func given(command *cobra.Command, name string) string {
	if !command.Flags().Changed(name) {
		return ""
	}
	return command.Flags().Lookup(name).Value.String()
}

// keepFlagsInReport is keepFlags for every next command of a report.
func (a *app) keepFlagsInReport(r *report.Report) {
	if r.Error != nil {
		a.keepFlags(&r.Error.Next)
	}
	for _, result := range r.Results {
		if result.Error != nil {
			a.keepFlags(&result.Error.Next)
		}
		if result.Deploy != nil && result.Deploy.Plan != nil {
			a.keepFlags(result.Deploy.Plan.WayBack)
			a.keepFlags(result.Deploy.MakeAgree)
		}
		for _, check := range result.Checks {
			a.keepFlags(check.Next)
			a.keepFlags(check.Or)
		}
	}
}
