package programs

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file reads one step further: the workspace's small shell scripts, and the scripts of its package.json.

const (
	maxScript   = 16 << 10 // a longer one is a program, or was generated
	maxManifest = 1 << 20
)

// textOf is what a file holds: as the script has written it, or else as it is on the disk.
func (c call) textOf(file word, limit int64) (text word, found bool) {
	if written, ok := c.content(file); ok {
		return written, true
	}
	full := file.In(c.cmd.Dir)
	if c.Text == nil || !full.Known() {
		return word{}, false
	}
	read, found := c.Text(full.Text, limit)
	c.spend(pathWork(full.Text) + len(read)/16)
	return shellscan.Literal(read), found && !strings.ContainsAny(read, shellscan.Hole+shellscan.Token)
}

// once runs read, unless a script of this name is being read already.
func (r *reader) once(name string, read func()) {
	if slices.Contains(r.reading, name) {
		return
	}
	r.reading = append(r.reading, name)
	read()
	r.reading = r.reading[:len(r.reading)-1]
}

// readsScript judges the text of a file that a shell runs. With no shell named, its first line must choose one.
func (c call) readsScript(file word, args []word, isShellNamed bool) {
	_, isWritten := c.content(file)
	isTool := holdsTools(path.Dir(file.Text)) || listed(keptInProjects, path.Base(file.Text))
	if isWritten || isTool {
		return
	}
	code, found := c.textOf(file, maxScript)
	if !found || (!isShellNamed && !isShellScript(code.Text)) {
		return
	}
	c.once(path.Clean(file.In(c.cmd.Dir).Text), func() { c.cmd.Script(file, code, args) })
}

func isShellScript(code string) bool {
	first, _, _ := strings.Cut(code, "\n")
	isShell := func(field string) bool { return listed("sh bash dash ash zsh ksh", path.Base(field)) }
	return !strings.HasPrefix(first, "#!") || slices.ContainsFunc(strings.Fields(first), isShell)
}

// installScripts are what a package manager runs when it installs the project's dependencies.
var installScripts = []string{"preinstall", "install", "postinstall", "prepare"}

// readsPackageScripts follows npm and its kin into package.json.
func (c call) readsPackageScripts() {
	if !listed("npm pnpm yarn bun", c.name) {
		return
	}
	l := usage{text: manager.text, chdir: manager.chdir}.parse(c.args)
	for _, dir := range l.values(manager.chdir) {
		c = c.in(dir)
	}
	operands := l.operands
	if listed("run run-script rum urn", firstText(operands)) {
		operands = operands[1:]
	} else if listed("install i ci", firstText(operands)) || (len(c.args) == 0 && c.name == "yarn") {
		if !l.has("--ignore-scripts") {
			c.runsPackageScripts(installScripts, "", nil)
		}
		return
	}
	if len(operands) == 0 {
		return
	}
	name := operands[0].Text
	if c.name == "npm" && listed("t tst", name) {
		name = "test"
	}
	args := c.args[slices.Index(c.args, operands[0])+1:]
	if c.name == "npm" {
		args = operands[1:] // it keeps the options that come before "--"
	}
	names := []string{"pre" + name, name, "post" + name}
	for _, member := range l.values("-w --workspace -F --filter") {
		if c.exists(member.With(member.Text + "/package.json").In(c.cmd.Dir)) {
			c = c.in(member)
		}
	}
	c.runsPackageScripts(names, name, args)
}

// runsPackageScripts judges those of the named scripts that the nearest package.json has. The main one gets args.
func (c call) runsPackageScripts(names []string, main string, args []word) {
	manifest, dir, found := c.nearest("package.json")
	if !found {
		return
	}
	var declared struct {
		Scripts map[string]string `json:"scripts"`
	}
	if !manifest.Known() || json.Unmarshal([]byte(manifest.Text), &declared) != nil {
		c.Opaque(manifest)
		return
	}
	inside := c.in(dir).withInput(word{})
	for _, name := range names {
		script, exists := declared.Scripts[name]
		if !exists {
			continue
		}
		if name == main && len(args) > 0 {
			script += ` "$@"`
		}
		c.once(dir.Text+" "+name, func() {
			c.inPackageScripts++
			inside.cmd.Shell(shellscan.Literal(script), args)
			c.inPackageScripts--
		})
	}
}

// nearest finds a file with one of these names in the call's folder or above it, as far as the workspace goes.
func (c call) nearest(names ...string) (text, dir word, found bool) {
	if !c.cmd.Dir.Known() {
		return word{}, word{}, false
	}
	for folder := path.Clean(c.cmd.Dir.Text); ; folder = path.Dir(folder) {
		for _, name := range names {
			if text, found := c.textOf(shellscan.Literal(folder+"/"+name), maxManifest); found {
				return text, shellscan.Literal(folder), true
			}
		}
		if !strings.HasPrefix(folder, c.Workspace+"/") {
			return word{}, word{}, false
		}
	}
}
