package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// ps shows environments when an option in BSD's style has an e.
func (c call) ps() word {
	for i, arg := range c.args {
		isValue := i > 0 && strings.TrimRight(c.args[i-1].Text, "oOpuUCgGt") != c.args[i-1].Text
		isBSDStyle := !isValue && !strings.HasPrefix(arg.Text, "-")
		c.meetsIf(isBSDStyle && strings.Contains(arg.Text, "e"), rules.EnvironmentDump)
		c.meetsIf(arg.Text == "-E" || strings.Contains(arg.Text, "environ"), rules.EnvironmentDump)
	}
	return shellscan.Unknown()
}

// kill is allowed only for the script's own jobs.
func (c call) kill() word {
	for i, arg := range c.args {
		isSignalOption := i == 0 && strings.HasPrefix(arg.Text, "-") && len(c.args) > 1
		isSignalName := i == 1 && c.args[0].Text == "-s"
		isSignal := isSignalOption || isSignalName
		isOwnJob := arg.Text == shellscan.LastJob || strings.HasPrefix(arg.Text, "%")
		if !isSignal && !isOwnJob && !listed("-0 -l", c.args[0].Text) {
			c.meets(rules.ControlMachine)
		}
	}
	return word{}
}

// shopt is allowed only for the options that do not change how a script is read.
func (c call) shopt() word {
	for _, name := range (usage{}).parse(c.args).operands {
		if !listed("nullglob failglob globstar extglob", name.Text) {
			c.Opaque(name)
		}
	}
	return word{}
}

// docker is allowed only to read. An option before the verb may choose another machine, or take the verb as its value.
func (c call) docker() word {
	args := texts(c.args)
	if len(args) > 0 && listed("container image volume network compose system", args[0]) {
		args = args[1:]
	}
	for len(args) > 2 && listed("-f --file -p --project-name", args[0]) {
		args = args[2:]
	}
	looks := len(args) > 0 && listed("ps ls images version info logs stats top port df history", args[0])
	c.meetsIf(!looks || usage{}.parse(c.args).has("-H --host"), rules.ControlMachine)
	return shellscan.Unknown()
}

// onlyReports is true of the few calls that change nothing, though a rule may stop their program as a whole.
func (c call) onlyReports(known bool) bool {
	if len(c.args) == 0 {
		return false
	}
	first, rest := c.args[0].Text, c.args[1:]
	switch {
	case len(rest) == 0 && listed("--version --help", first):
		asks := func(rule *rules.Rule) bool { return rule.Level == rules.Ask }
		return known || slices.ContainsFunc(rules.Match(c.name, nil), asks)
	case c.name == "crontab":
		return first == "-l" && len(rest) == 0
	case c.name == "kubectl":
		return first == "version" && slices.Equal(texts(rest), []string{"--client"})
	case c.name == "systemctl":
		plain := !slices.ContainsFunc(rest, func(w word) bool {
			isOption := strings.HasPrefix(w.Text, "-") && w.Text != "--no-pager"
			return isOption || !w.Known()
		})
		return plain && listed("status is-active is-enabled is-failed list-units list-timers", first)
	}
	return false
}

// sparkRemote follows our own commands, which check the policy themselves.
func (c call) sparkRemote() word {
	u := usage{runs: "--home", write: "--junit --out -o --output", read: "--workspace"}
	own := c.args
	for i, arg := range c.args {
		if arg.Text == "--" {
			own = c.args[:i]
			break
		}
	}
	l := u.parse(own)
	u.apply(c, l)
	const readOnlyCommands = "doctor list show audit version redact help status history releases"
	if len(l.operands) > 0 && !listed(readOnlyCommands, l.operands[0].Text) && !asksForHelp(own) {
		c.Changes = true
	}
	if !shellscan.Join(l.operands, " ").Bounded() {
		c.meets(rules.UnknownCode)
	}
	return shellscan.Unknown()
}
