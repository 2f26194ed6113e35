package gate

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/gate/programs"
	"github.com/spark-remote/spark-remote/internal/gate/rules"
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
	r := &review{Gate: g, scope: g.newScope(c.Workspace), sandboxed: true}
	if len(c.Secrets) > 0 && c.Network {
		flow, _ := capability.Trace{}.Toxic(capability.Trace{Classes: []capability.Class{capability.SecretAccess, capability.NetworkWrite}})
		r.add(finding{rule: rules.ToxicFlow, detail: flow.Reason})
	}
	at := programs.Place{Dir: c.Writable[0], Workspace: c.Writable[0], Home: r.scope.homes[0], IsDir: func(string) bool { return false }}
	var effects programs.Effects
	var err error
	if len(c.Argv) == 0 {
		effects, err = programs.Script(c.Script, at)
	} else {
		effects, err = programs.Argv(c.Argv, at)
		if hasOperator(c.Argv) {
			r.meets(rules.ShellOperator)
		}
	}
	files := effects.Files
	effects.Files, effects.Variables, effects.Changes, effects.Builds = nil, nil, false, false
	r.judge(effects, err)
	for _, file := range files {
		r.sandboxFile(c, file)
	}
	// What may land in the workspace is judged from the changes themselves.
	r.trace.Classes = slices.DeleteFunc(r.trace.Classes, func(class capability.Class) bool { return class == capability.WriteWorkspace })
	return r.verdict()
}

// hasOperator finds an argument that is a shell's operator, or a whole command line in the program's place.
func hasOperator(argv []string) bool {
	afterFind := false
	for _, arg := range argv {
		if slices.Contains([]string{"|", "|&", "||", "&", "&&", ">", ">>", "<", "<<", "2>", "2>&1", "&>"}, arg) || arg == ";" && !afterFind {
			return true
		}
		afterFind = afterFind || path.Base(arg) == "find"
	}
	return strings.ContainsAny(argv[0], "|&;<>`\n") || strings.Contains(argv[0], "$(")
}

// sandboxFile refuses a path that a plain argument list names outside the workspace. A script may roam the sandbox,
// whose root is read-only, so there only the tripwires count.
func (r *review) sandboxFile(c Command, file programs.File) {
	name := path.Clean(file.Path.Text)
	if !file.Path.Bounded() || slices.Contains(devices, name) || inAny(c.Writable[1:], name) {
		return
	}
	relative, inside := below(c.Writable[0], file.Path.Text)
	if _, staysInside := below(c.Writable[0], name); !inside || !staysInside {
		r.sensitive(name, file.Access, file.Access >= programs.Write)
	} else if resolved, _ := r.scope.resolve(r.scope.workspace + "/" + relative); c.Workspace == "" || inAny([]string{r.scope.workspace}, resolved) {
		return
	}
	if len(c.Argv) > 0 && (file.Access != programs.Execute || inside) {
		r.add(finding{rule: rules.ReadOutside, level: rules.Deny})
	}
}
