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

// An Access is what is done to a file.
type Access int

// The kinds of access.
const (
	Look Access = iota + 1 // its name and size, not its content
	Read
	Mention // handed to a program that may read or write it
	Execute
	Write
	Download // written with bytes from the network
	Remove   // with all that is below it
)

// A File is one access to an absolute path, which may be a pattern or partly unknown.
type File struct {
	Path   shellscan.Word
	Access Access
}

// A Connection is to a host as it was spelled, with no brackets.
type Connection struct {
	Host, Port string
	Sends      bool
}

// A Program is one that is started, by its bare name.
type Program struct {
	Name    string
	Args    []string
	Unknown bool
}

// Effects are all that a command may do, as far as its text shows.
type Effects struct {
	Rules       []*rules.Rule
	Programs    []Program
	Files       []File
	Connections []Connection
	Variables   []string // read from the inherited environment
	Installs    []string // the names of packages
	Written     int64    // bytes, where the text holds them
	// Changes means that something in the workspace may change, and Builds that the workspace's own code runs.
	Changes, Builds bool
}

// After adds what an earlier step of the same call leaves to the run's ledger.
func (e Effects) After(earlier Effects) Effects {
	e.Programs = append(earlier.Programs, e.Programs...)
	e.Installs = append(earlier.Installs, e.Installs...)
	e.Written += earlier.Written
	e.Builds = e.Builds || earlier.Builds
	return e
}

// TempDir stands for what mktemp makes.
const TempDir = "/tmp/mktemp." + shellscan.Token

// A Place is where a command starts. Its paths are absolute, with forward slashes.
type Place struct {
	Dir, Workspace, Home string
	IsDir                func(path string) bool
	// Exists may be nil, where nothing is known to exist.
	Exists func(path string) bool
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
	// nextIsOwnTool is ownTool for the command that a launcher is about to start.
	nextIsOwnTool bool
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
	if !r.spend(commandWork(cmd)) {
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
	if c.spend(len(c.Installs)/16) && slices.Contains(c.Installs, c.name) {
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
	if c.Everyday {
		if out, isRoutine := c.routine(known); isRoutine {
			return out
		}
		ours = ours || c.ownTool || (!known && c.isDeveloperTool())
	}
	matched := c.starts(c.name, c.args)
	if !known {
		c.Programs[len(c.Programs)-1].Unknown = !ours && !matched
		follow = builder.follow
	}
	return follow(c)
}

// starts records a program, and reports whether a rule names it.
func (r *reader) starts(name string, args []word) bool {
	program := Program{Name: name, Args: texts(args)}
	r.Programs = append(r.Programs, program)
	met := rules.Match(name, program.Args)
	for _, rule := range met {
		r.meets(rule)
	}
	return len(met) > 0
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

func texts(words []word) []string {
	all := make([]string, len(words))
	for i, w := range words {
		all[i] = w.Text
	}
	return all
}

// firstText is empty if there are no words.
func firstText(words []word) string {
	if len(words) == 0 {
		return ""
	}
	return words[0].Text
}

// Opaque notes code that can't be read.
func (r *reader) Opaque(code word) {
	if code.Fetched {
		r.meets(rules.RunDownload)
	}
	r.meets(rules.UnknownCode)
	r.Builds = true
}

// Recursion notes a function that calls itself, as a fork bomb does.
func (r *reader) Recursion() { r.meets(rules.DestroyMachine) }

// IsDir says whether cd is sure to succeed.
func (r *reader) IsDir(dir word) bool {
	if !dir.Known() || !r.spend(pathWork(dir.Text)) || !r.Place.IsDir(dir.Text) {
		return false
	}
	for name := path.Clean(dir.Text); name != path.Dir(name); name = path.Dir(name) {
		if r.removed[name] {
			return false
		}
	}
	return true
}

// Redirect notes a file, or one of bash's sockets, that the shell opens.
func (r *reader) Redirect(to shellscan.Redirect) {
	parts := strings.Split(path.Clean(to.Path.Text), "/")
	isSocket := len(parts) > 3 && parts[1] == "dev" && (parts[2] == "tcp" || parts[2] == "udp")
	if isSocket {
		r.meets(rules.ReverseShell)
	} else if to.Write {
		r.put(to.Path.In(to.Dir), to.Content)
	} else {
		r.access(Read, to.Path, to.Dir)
	}
}

func (r *reader) access(how Access, file, dir word) {
	if file.Text == "" || file.Text == "-" || r.overBudget() {
		return
	}
	names := []string{file.Text}
	if file.Glob { // find prints one pattern a line
		names = strings.FieldsFunc(file.Text, func(r rune) bool { return r == '\n' })
	}
	for _, name := range names {
		full := file.With(name).In(dir)
		if !r.spend(pathWork(full.Text)) {
			return
		}
		if r.linked && strings.Contains(full.Text+"/", "/../") {
			r.meets(rules.UnknownPath)
		}
		r.Files = append(r.Files, File{full, how})
	}
}

// put notes a write, and keeps its content in case the script goes on to run it.
func (r *reader) put(file, content word) {
	how := Write
	if content.Fetched {
		how = Download
	}
	r.access(how, file, word{})
	if r.overBudget() {
		return
	}
	if content.Known() {
		r.Written += int64(len(content.Text))
	}
	if r.wrote == nil {
		r.wrote = map[string]word{}
	}
	key := path.Clean(file.Text)
	if old, again := r.wrote[key]; again && old != content {
		content = shellscan.Obscure(old, content)
	}
	r.wrote[key] = content
}

func (c call) touch(how Access, files ...word) {
	for _, file := range files {
		c.access(how, file, c.cmd.Dir)
	}
}

// content is what reading a file gives, if this very script decides that.
func (c call) content(file word) (word, bool) {
	if !c.spend(len(c.cmd.Dir.Text)) {
		return shellscan.Unknown(), true
	}
	switch name := path.Clean(file.In(c.cmd.Dir).Text); {
	case file.Text == "-", name == "/dev/stdin", name == "/dev/fd/0":
		return c.cmd.Stdin, true
	case strings.HasPrefix(name, "/dev/fd/"):
		return shellscan.Obscure(file, c.cmd.Stdin), true
	default:
		content, ok := c.wrote[name]
		return content, ok
	}
}

// execute notes that a file is run. If the script has just written it, interpret reads it.
func (c call) execute(file word, args []word, interpret func(code word, args []word) word) {
	c.Builds = true
	c.touch(Execute, file)
	c.judgeScriptName(file, args)
	if code, ok := c.content(file); ok {
		interpret(code, args)
	}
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

// fed is the same call with other input.
func (c call) fed(stdin word) call {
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

func hasAnySuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// startsUnknown reports whether a word starts with unknown text, and so could be any option.
func startsUnknown(w word) bool { return strings.HasPrefix(w.Text, shellscan.Hole) }

// isStream reports whether a file operand names stdin or a device.
func isStream(file word) bool { return file.Text == "-" || strings.HasPrefix(file.Text, "/dev/") }
