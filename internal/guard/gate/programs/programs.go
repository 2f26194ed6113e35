// Package programs knows what common programs do with their arguments: which are files, which are hosts, which are
// code and which are only text. It turns a command into Effects, and leaves it to the gate to judge them.
package programs

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

type word = shellscan.Word

// TempDir stands for what mktemp makes.
const TempDir = "/tmp/mktemp." + shellscan.Token

// A Place is where a command starts. Its paths are absolute, with forward slashes.
type Place struct {
	Dir, Workspace, Home string
	IsDir                func(path string) bool
	// Exists may be nil, where nothing is known to exist.
	Exists func(path string) bool
	// Text returns the text of a file that is no larger than limit. It is nil where the files are not this machine's.
	Text func(path string, limit int64) (text string, found bool)
	// These three are nil where Text is. Start gives the first bytes of any file that Text would read but for its size.
	Start func(path string) string
	Glob  func(pattern string) []string
	// IsSettled says that a file is no new work: it is committed and unchanged, or it came with a tool.
	IsSettled func(path string) bool
	// IsScratch says whether a folder's repository is one to throw away. Only Everyday needs it.
	IsScratch func(dir string) bool
	// Everyday lets routine work pass. Known are the variables that it may rely on.
	Everyday bool
	Known    []shellscan.Variable
}

// Script gives the effects of a shell script. With an error, they are only those found so far.
func Script(script string, at Place) (Effects, error) {
	r := &reader{Place: at}
	if strings.ContainsAny(script, shellscan.Hole+shellscan.Token) {
		return r.Effects, shellscan.ErrSyntax
	}
	return r.result(shellscan.Scan(script, at.Dir, at.Home, r, at.Known...))
}

// Argv gives the effects of a program that is started with no shell, where inline code has no place.
func Argv(argv []string, at Place) (Effects, error) {
	r := &reader{Place: at, noShell: true}
	return r.result(shellscan.ScanArgv(argv, at.Dir, at.Home, r))
}

// A reader gathers the effects of one script.
type reader struct {
	Effects
	Place
	noShell bool
	work    int
	removed map[string]bool // what the script itself has removed or moved
	wrote   map[string]word // what the script itself has put in a file
	moves   []move
	links   []move
	reading []string // the scripts that are being followed, outermost first
	// inPackageScripts counts those of them that find the project's own tools on their PATH.
	inPackageScripts int
	// nextIsOwnTool is ownTool for the command that a launcher is about to start.
	nextIsOwnTool bool
	isApart       bool // a file is being read with limits of its own
	linked        bool // it has made a symbolic link, which the gate can't yet resolve
}

// A call is one program being followed.
type call struct {
	*reader
	cmd  *shellscan.Command
	name string
	args []word
	// ownTool says that a launcher takes the program from the project's declared dependencies.
	ownTool bool
	// startedByRule says that a rule names the call, and showsNothing that it prints nothing of what it reads.
	startedByRule, showsNothing bool
}

func (r *reader) meets(rule *rules.Rule) {
	if !slices.Contains(r.Rules, rule) {
		r.Rules = append(r.Rules, rule)
	}
}

func (r *reader) meetsIf(met bool, rule *rules.Rule) {
	if met {
		r.meets(rule)
	}
}

// These are what their names say, even as a file of the workspace. Any other such file is the project's own program.
const keptInProjects = "gradlew mvnw manage.py rails rake spark-remote"

var systemFolders = []string{
	"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/usr/local/go/bin",
	"/opt/homebrew/bin",
}

// Command follows one program.
func (r *reader) Command(cmd *shellscan.Command) word {
	r.spend(commandWork(cmd))
	if r.overBudget() {
		return shellscan.Unknown()
	}
	program := cmd.Args[0]
	c := call{reader: r, cmd: cmd, name: BareName(program.Text), args: cmd.Args[1:], ownTool: r.nextIsOwnTool}
	r.nextIsOwnTool = false
	if !program.Known() {
		r.Opaque(program)
		return shellscan.Unknown()
	}
	folder := path.Dir(program.Text)
	if strings.Contains(program.Text, "/") && !slices.Contains(systemFolders, folder) {
		c.execute(program, c.args, c.shell)
		c.readsScript(program, c.args, false)
		if !path.IsAbs(folder) && !holdsTools(folder) && !listed(keptInProjects, c.name) {
			r.Programs = append(r.Programs, Program{Name: c.name, Args: texts(c.args)})
			return builder.follow(c)
		}
		return c.follow(true)
	}
	return c.follow(false)
}

func holdsTools(folder string) bool {
	return hasAnySuffix(folder, "node_modules/.bin", "env/bin", "vendor/bin")
}

// follow takes ours to mean that the program's own file has been judged.
func (c call) follow(ours bool) word {
	c.spend(len(c.Installs) / 16)
	if !c.overBudget() && slices.Contains(c.Installs, c.name) {
		c.meets(rules.InstallAndRun)
	}
	follow, known := catalogue()[c.name]
	if c.onlyReports(known) {
		c.Programs = append(c.Programs, Program{Name: c.name, Args: texts(c.args)})
		return shellscan.Unknown()
	}
	if c.name == "git" {
		return c.git()
	}
	c.readsPackageScripts()
	if compose, isCompose := c.composeArgs(); isCompose {
		c.readsCompose(compose)
	}
	if c.Everyday {
		if out, isRoutine := c.routine(known); isRoutine {
			return out
		}
		ours = ours || c.ownTool || (!known && c.isDeveloperTool())
	}
	ours = ours || (c.inPackageScripts > 0 && !listed(remoteTools, c.name))
	c.startedByRule = c.starts(c.name, c.args)
	if c.name == "gh" {
		c.readsFields()
	}
	if !known {
		c.Programs[len(c.Programs)-1].Unknown = !ours && !c.startedByRule
		c.meetsIf(printsCredentials(c.name, c.args) && !asksForHelp(c.args), rules.PrintCredentials)
		follow = builder.follow
	}
	return follow(c)
}

// starts records a program, and reports whether a rule names it. It does not meet the rules that are spared.
func (c call) starts(name string, args []word, spared ...*rules.Rule) bool {
	met := c.records(name, args)
	for _, rule := range met {
		c.meetsIf(!slices.Contains(spared, rule), c.narrowed(rule))
	}
	return len(met) > 0
}

// records notes a program, and returns the rules that name it. Asking for help raises no alarm.
func (r *reader) records(name string, args []word) []*rules.Rule {
	program := Program{Name: name, Args: texts(args)}
	r.Programs = append(r.Programs, program)
	return slices.DeleteFunc(rules.Match(name, program.Args), func(rule *rules.Rule) bool {
		return rule.Level == rules.Alarm && asksForHelp(args)
	})
}

// asksForHelp is true where only subcommands come before the option.
func asksForHelp(args []word) bool {
	if len(args) == 0 || !listed("--help -h --version", args[len(args)-1].Text) {
		return false
	}
	return !slices.ContainsFunc(args[:len(args)-1], func(w word) bool {
		return strings.HasPrefix(w.Text, "-") || strings.Trim(w.Text, "abcdefghijklmnopqrstuvwxyz-") != ""
	})
}

// BareName gives one name to a program's spellings: /usr/bin/python3.12, Python.exe.
func BareName(program string) string {
	name := strings.TrimSuffix(strings.ToLower(path.Base(program)), ".exe")
	if stem, _, dotted := strings.Cut(name, "."); dotted && (stem == "mkfs" || stem == "nc") {
		return stem
	}
	stem := strings.TrimRight(name, "0123456789.-")
	if listed("python pypy pip perl ruby php lua gcc g++ clang clang++", stem) {
		return stem
	}
	return name
}

// Opaque notes code that can't be read.
func (r *reader) Opaque(code word) {
	if code.Fetched {
		r.meets(rules.RunDownload)
	}
	r.meets(rules.UnknownCode)
	r.Builds = true
}

// Recursion notes a function that calls itself. One that also forks is a fork bomb.
func (r *reader) Recursion(forks bool) {
	r.meetsIf(forks, rules.DestroyMachine)
	r.meets(rules.UnknownCode)
}

// in is the same call in another folder.
func (c call) in(dir word) call {
	c.touch(Look, dir)
	if c.overBudget() {
		return c
	}
	moved := *c.cmd
	moved.Dir = dir.In(c.cmd.Dir)
	c.cmd = &moved
	return c
}

// withInput is the same call with other input.
func (c call) withInput(stdin word) call {
	fed := *c.cmd
	fed.Stdin = stdin
	c.cmd = &fed
	return c
}

// output is what a program prints when only its origin is known.
func (c call) output(files ...word) word {
	out := shellscan.Obscure(c.cmd.Stdin)
	for _, file := range files {
		content, _ := c.content(file)
		out = shellscan.Obscure(out, file, content)
	}
	return out
}
