package gate

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
)

// A Command is what a guarded run would start.
type Command struct {
	Argv   []string // reaches the program as it is
	Script string   // for a shell, if there is no Argv
	// Workspace is the folder on this machine that the command gets a copy of, and starts in. It may be empty.
	Workspace string
	// Writable are the sandbox's own absolute folders that are in scope: first where the workspace appears,
	// then such as $OUT and /tmp.
	Writable []string
	Secrets  []string // the names of the variables that hold the secrets it is given
	Network  bool     // it is granted some host
}

// Sandboxed judges a command that a sandbox will contain, so it has no objection to a program that it does not know,
// nor to one that would use the network. It neither audits nor spends. The classes are those that the text shows;
// the caller holds them, with its own, against the target's manifest.
func (g *Gate) Sandboxed(c Command) Verdict {
	deny := func(rule, reason, instead string) Verdict {
		return Verdict{Decision: capability.Deny, Rule: rule, Reason: reason, Instead: instead}
	}
	if len(c.Secrets) > 0 && c.Network {
		flow, _ := capability.Trace{}.Toxic(capability.Trace{Classes: []capability.Class{capability.SecretAccess, capability.NetworkWrite}})
		return deny(flow.Name, flow.Reason, "split the work into two runs")
	}
	for i, arg := range c.Argv {
		switch clean := path.Clean(arg); {
		case i == 0 && slices.Contains([]string{"sudo", "su", "doas"}, path.Base(arg)):
			return deny("become-root", "this runs a command as another user", "do the work as the current user")
		case i == 1 && (arg == "-c" || arg == "-e") && slices.Contains([]string{"sh", "bash", "python", "python3", "node"}, path.Base(c.Argv[0])):
			return deny("inline-code", "an interpreter's inline code is not an argument list", "put it in a file of the workspace, or pass --shell")
		case slices.Contains([]string{"|", "||", "&&", ";", ">", ">>", "<"}, arg):
			return deny("shell-operator", "no shell reads these arguments, so a shell operator would be plain text", "pass --shell")
		case clean == ".." || strings.HasPrefix(clean, "../"):
			return deny("read-outside", "a path leads outside the workspace", "use a path inside the workspace")
		}
	}
	return Verdict{Decision: capability.Allow, Rule: "ordinary", Reason: "no rule objects", Classes: []capability.Class{capability.ReadOnly}}
}
