package gate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/redact"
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
	Readable []string // the folders of this machine that it sees at their own paths
	Secrets  []string // the variables and files that hold the secrets it is given
	Network  bool     // it is granted some host
}

// Sandboxed judges a command that a sandbox will contain, so it has no objection to a program that it does not know,
// nor to one that would use the network. It neither audits nor spends. The classes are those that the text shows;
// the caller checks them, with its own, against the target's manifest.
func (g *Gate) Sandboxed(c Command) Verdict {
	r := &review{Gate: g, scope: g.newScope(c.Workspace), sandboxed: true}
	if len(c.Secrets) > 0 && c.Network {
		both := rules.Trace{Classes: []capability.Class{capability.SecretAccess, capability.NetworkWrite}}
		flow, _ := rules.Trace{}.Toxic(both)
		r.add(finding{rule: rules.ToxicFlow, detail: flow.Reason})
	}
	at := programs.Place{
		Dir:       c.Writable[0],
		Workspace: c.Writable[0],
		Home:      r.scope.homes[0],
		IsDir:     func(string) bool { return false },
	}
	var effects programs.Effects
	var err error
	if len(c.Argv) == 0 {
		effects, err = programs.Script(c.Script, at)
	} else {
		effects, err = programs.Argv(c.Argv, at)
		if word, found := findOperator(c.Argv); found {
			r.add(finding{rule: rules.ShellOperator, detail: quoteShort(word)})
		}
	}
	files := effects.Files
	effects.Files = nil
	effects.Variables = nil
	effects.Changes = false
	effects.Builds = false
	r.judge(effects, err)
	r.namePrograms(effects.Programs, at)
	r.setCause(cmp.Or(c.Script, strings.Join(c.Argv, " ")))
	for _, file := range files {
		r.sandboxFile(c, file)
		r.setCause(file.Path.Text)
	}
	// What may land in the workspace is judged from the changes themselves.
	r.trace.Classes = slices.DeleteFunc(r.trace.Classes, func(class capability.Class) bool {
		return class == capability.WriteWorkspace
	})
	return r.verdict()
}

// setCause names a word as the cause of each finding that has none yet.
func (r *review) setCause(word string) {
	for i, f := range r.findings {
		if f.detail == "" {
			r.findings[i].detail = quoteShort(word)
		}
	}
}

// namePrograms judges each program alone, to learn which one a finding is about.
func (r *review) namePrograms(all []programs.Program, at programs.Place) {
	for i, f := range r.findings {
		for _, p := range all {
			if r.findings[i].detail != "" {
				break
			}
			alone := &review{Gate: r.Gate, scope: r.scope, sandboxed: true}
			effects, _ := programs.Argv(append([]string{p.Name}, p.Args...), at)
			alone.judge(programs.Effects{Rules: effects.Rules, Programs: []programs.Program{p}}, nil)
			if slices.ContainsFunc(alone.findings, func(own finding) bool { return own.rule == f.rule }) {
				start := append([]string{p.Name}, p.Args[:min(len(p.Args), 2)]...)
				r.findings[i].detail = quoteShort(strings.Join(start, " "))
			}
		}
	}
}

func quoteShort(word string) string { return fmt.Sprintf("%.200q", redact.String(word)) }

// findOperator finds an argument that is a shell's operator, or a whole command line in the program's place.
func findOperator(argv []string) (string, bool) {
	afterFind := false
	for _, arg := range argv {
		isOperator := slices.Contains([]string{
			"|", "|&", "||", "&", "&&", ">", ">>", "<", "<<", "2>", "2>&1", "&>",
		}, arg)
		endsCommand := arg == ";" && !afterFind
		if isOperator || endsCommand {
			return arg, true
		}
		afterFind = afterFind || path.Base(arg) == "find"
	}
	return argv[0], strings.ContainsAny(argv[0], "|&;<>`\n") || strings.Contains(argv[0], "$(")
}

// sandboxFile refuses a path that a plain argument list names outside the workspace.
// A script may use any path in the sandbox,
// whose root is read-only, so there only the tripwires count.
func (r *review) sandboxFile(c Command, file programs.File) {
	name := path.Clean(file.Path.Text)
	if !file.Path.Bounded() || slices.Contains(devices, name) || inAny(c.Writable[1:], name) {
		return
	}
	if inAny(c.Readable, name) && file.Access != programs.Write && file.Access != programs.Remove {
		return
	}
	relative, inside := below(c.Writable[0], file.Path.Text)
	if _, staysInside := below(c.Writable[0], name); !inside || !staysInside {
		r.sensitive(name, file.Access, file.Access >= programs.Write)
	} else {
		resolved, _ := r.scope.resolve(r.scope.workspace + "/" + relative)
		if c.Workspace == "" || inAny([]string{r.scope.workspace}, resolved) || inAny(c.Readable, resolved) {
			return
		}
	}
	// A program may lie anywhere in the sandbox, as a virtualenv's link to the system's Python does.
	if len(c.Argv) > 0 && file.Access != programs.Execute {
		r.add(finding{
			rule: rules.ReadOutside, level: rules.Deny,
			instead: "name a path in the workspace, add its folder to the target's mounts, or use --shell",
		})
	}
}
