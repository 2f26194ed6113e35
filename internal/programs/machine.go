package programs

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/rules"
	"github.com/spark-remote/spark-remote/internal/shellscan"
)

// ps shows environments when an option in BSD's style has an e.
func (c call) ps() word {
	for i, arg := range c.args {
		isValue := i > 0 && strings.ContainsAny(c.args[i-1].Text[max(0, len(c.args[i-1].Text)-1):], "oOpuUCgGt")
		if !isValue && !strings.HasPrefix(arg.Text, "-") && strings.Contains(arg.Text, "e") || arg.Text == "-E" || strings.Contains(arg.Text, "environ") {
			c.meets(rules.EnvironmentDump)
		}
	}
	return shellscan.Unknown()
}

// kill is free only for the script's own jobs.
func (c call) kill() word {
	for i, arg := range c.args {
		isSignal := i == 0 && strings.HasPrefix(arg.Text, "-") && len(c.args) > 1 || i == 1 && c.args[0].Text == "-s"
		if !isSignal && arg.Text != shellscan.Token && !strings.HasPrefix(arg.Text, "%") && !listed("-0 -l", c.args[0].Text) {
			c.meets(rules.ControlMachine)
		}
	}
	return word{}
}

func (c call) docker() word {
	l := usage{text: "--format -f --filter --tail --since", runs: "-H --host"}.parse(c.args)
	words := append(texts(l.operands), "", "")
	if listed("container image volume network compose system", words[0]) {
		words = words[1:]
	}
	if !listed("ps ls images version info logs stats top port df history", words[0]) || l.has("-H --host") {
		c.meets(rules.ControlMachine)
	}
	return shellscan.Unknown()
}

// sparkRemote follows our own commands, which hold what they do to the policy themselves.
func (c call) sparkRemote() word {
	u := usage{runs: "--home", write: "--junit --out", read: "--workspace"}
	own := c.args
	for i, arg := range c.args {
		if arg.Text == "--" {
			own = c.args[:i]
			break
		}
	}
	l := u.parse(own)
	u.apply(c, l)
	if len(l.operands) > 0 && !listed("doctor list show audit version redact help", l.operands[0].Text) {
		c.Changes = true
	}
	if !shellscan.Join(l.operands, " ").Bounded() {
		c.meets(rules.UnknownCode)
	}
	return shellscan.Unknown()
}
