package programs

import (
	"encoding/json"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file reads one step further: the workspace's shell scripts, and the scripts of its package.json.

const (
	shortScript = 16 << 10 // a longer one is a program, or was generated
	maxScript   = 1 << 20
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
	start := code.Text
	if !found {
		start = c.startOf(file)
	}
	if start == "" || (!isShellNamed && !isShellScript(start)) {
		return
	}
	c.once(path.Clean(file.In(c.cmd.Dir).Text), func() {
		read := func(c call) { c.cmd.Script(file, withFewerComments(code), args) }
		switch {
		case !found:
			c.cannotRead(file)
		case len(code.Text) <= shortScript:
			read(c)
		case c.isSettled(file):
			c.apart(func(c call) { c.keepsRemovals(func() { read(c) }) })
		case !c.apart(read):
			c.Opaque(code)
		}
	})
}

// withFewerComments shortens a long run of comments, since the parser goes one level down for each.
// It keeps a line that could end a quotation, or run a command in one.
func withFewerComments(code word) word {
	const longestRun = 100
	var kept strings.Builder
	run := 0
	for line := range strings.Lines(code.Text) {
		if text := strings.TrimSpace(line); text != "" && text[0] != '#' {
			run = 0
		}
		if run++; run <= longestRun || strings.ContainsAny(line, "\"'`$\\") {
			kept.WriteString(line)
		}
	}
	return code.With(kept.String())
}

func (c call) startOf(file word) string {
	if full := file.In(c.cmd.Dir); c.Start != nil && full.Known() {
		return c.Start(full.Text)
	}
	return ""
}

// isSettled also takes the configure that Autoconf has generated.
func (c call) isSettled(file word) bool {
	full := file.In(c.cmd.Dir)
	c.spend(workPerProcess)
	isGenerated := path.Base(full.Text) == "configure" && c.exists(full.With(full.Text+".ac"))
	return isGenerated || (c.IsSettled != nil && !c.overBudget() && c.IsSettled(full.Text))
}

// cannotRead notes a file that is too long or too intricate to be read to its end.
func (c call) cannotRead(file word) {
	if !c.isSettled(file) {
		c.Opaque(file)
	}
}

// apart reads a file so that passing a limit ends only that reading. It reports whether the file was read whole.
func (c call) apart(read func(call)) (isWhole bool) {
	if c.isApart || c.overBudget() {
		read(c)
		return true
	}
	before := c.work
	c.isApart = true
	err := c.cmd.Apart(func(cmd *shellscan.Command) {
		c.cmd = cmd
		read(c)
	})
	isWhole = err == nil && !c.overBudget()
	c.isApart, c.work = false, before+min(c.work-before, maxWork)/shellscan.MaxApart
	return isWhole
}

func isShellScript(code string) bool {
	first, _, _ := strings.Cut(code, "\n")
	isShell := func(field string) bool { return listed("sh bash dash ash zsh ksh", path.Base(field)) }
	isText := !strings.Contains(code, "\x00")
	return (isText && !strings.HasPrefix(first, "#!")) || slices.ContainsFunc(strings.Fields(first), isShell)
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

// nearest finds a file with one of these names in the call's folder or above it.
func (c call) nearest(names ...string) (text, dir word, found bool) {
	for folder := range c.foldersUp() {
		for _, name := range names {
			if text, found := c.textOf(shellscan.Literal(folder+"/"+name), maxManifest); found {
				return text, shellscan.Literal(folder), true
			}
		}
	}
	return word{}, word{}, false
}

// foldersUp gives the call's folder and those above it, as far as the workspace goes.
func (c call) foldersUp() iter.Seq[string] {
	return func(yield func(string) bool) {
		folder := path.Clean(c.cmd.Dir.Text)
		for c.cmd.Dir.Known() && yield(folder) && strings.HasPrefix(folder, c.Workspace+"/") {
			folder = path.Dir(folder)
		}
	}
}
