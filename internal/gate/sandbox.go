package gate

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/programs"
	"github.com/spark-remote/spark-remote/internal/rules"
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
	effects, err := programs.Script(c.Script, at)
	if len(c.Argv) > 0 {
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

// inAny is belowAny for what widens the scope, where case counts.
func inAny(folders []string, name string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, ok := below(folder, name)
		return ok
	})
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

// workFolders lie among the system's, but are where people keep work.
var workFolders = strings.Fields("/usr/src /usr/local/src /var/tmp /var/www /var/mnt /private/var/tmp /private/var/folders /dev/shm /run/media")

// OffLimits says why a run may not copy a real folder or, if it writes, land files there; it is empty if a run may.
// Such a folder's secrets and start-up files can't all be told by their names. A root in gate.files lifts that only
// among the system's folders, and not if it is as wide as /.
func (g *Gate) OffLimits(folder string, writes bool) (why string) {
	r := &review{Gate: g, scope: g.newScope("")}
	for _, home := range r.scope.homes {
		rest, _ := below(home, folder)
		switch parts := elements(rest); {
		case belowAny([]string{folder}, home):
			return "is or holds your home folder"
		case r.isHomeDotfile(folder) && (meetsAny(credentialNames, parts) || meetsAny(startUpNames, parts)):
			return "is where your credentials or start-up files are kept"
		}
	}
	system := r.systemFolder(folder)
	listed := slices.ContainsFunc(r.scope.roots, func(listed root) bool {
		return (listed.writable || !writes) && inAny([]string{system}, listed.path) && inAny([]string{listed.path}, folder)
	})
	if system != "" && !listed && !inAny(workFolders, folder) {
		return "belongs to the system, and gate.files in policy.toml does not list it"
	}
	return ""
}

// meetsAny reports whether a folder is in one that a pattern names, or could hold it.
func meetsAny(list []pattern, folder []string) bool {
	return within(list, folder) || slices.ContainsFunc(list, func(p pattern) bool {
		return len(folder) < len(p) && slices.EqualFunc(p[:len(folder)], folder, fits)
	})
}
