package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

func addWrappers(add func(names string, follow follower)) {
	add("nohup setsid builtin busybox toybox unbuffer valgrind chronic caffeinate", wrapper(usage{}, 0))
	add("exec", wrapper(usage{text: "-a"}, 0))
	add("nice ionice", wrapper(usage{text: "-n -c --adjustment --class"}, 0))
	add("stdbuf", wrapper(usage{text: "-i -o -e"}, 0))
	add("time", wrapper(usage{text: "-f --format", write: "-o --output"}, 0))
	add("strace ltrace", wrapper(usage{text: "-e -s", runs: "-p -E -o"}, 0))
	add("timeout gtimeout", wrapper(usage{text: "-s -k --signal --kill-after"}, 1))
	add("taskset chrt", wrapper(usage{runs: "-p --pid"}, 1))
	add("sudo doas", wrapper(usage{text: "-u -g -C -p"}, 0))
	add("command", call.command)
	add("env cross-env", call.env)
	add("flock", call.flock)
	add("watch hyperfine", call.repeat)
	add("xargs", call.xargs)
}

// wrapper follows a program that starts another, after some operands of its own.
func wrapper(u usage, own int) follower {
	u.ordered = true
	return func(c call) word {
		l := u.parse(c.args)
		own := min(own, len(l.operands))
		if slices.ContainsFunc(l.operands[:own], func(w word) bool { return !w.Bounded() }) {
			c.Opaque(shellscan.Unknown())
		}
		return u.apply(c, l).cmd.Run(l.operands[own:])
	}
}

func (c call) command() word {
	if l := (usage{ordered: true}).parse(c.args); l.has("-v -V") {
		c.name, c.args = "which", l.operands
		return c.pathTool()
	}
	return wrapper(usage{}, 0)(c)
}

func (c call) env() word {
	u := usage{text: "-u --unset -a", chdir: "-C --chdir", runs: "-S --split-string -P", ordered: true}
	l := u.parse(c.args)
	c = u.apply(c, l).withInput(c.cmd.Stdin) // withInput makes a copy, whose environment is ours to change
	if l.has("-i -u --unset --ignore-environment") {
		c.cmd.Clearenv()
	}
	rest := l.operands
	for ; len(rest) > 0; rest = rest[1:] {
		name, value, assigns := strings.Cut(rest[0].Text, "=")
		if !assigns || strings.Contains(name, shellscan.Hole) {
			break
		}
		c.cmd.Setenv(name, rest[0].With(value))
	}
	if len(rest) == 0 && !l.has("-i -S") {
		c.meets(rules.EnvironmentDump)
	}
	return c.cmd.Run(rest)
}

func (c call) flock() word {
	l := usage{text: "-w -E --timeout", ordered: true}.parse(c.args)
	if len(l.operands) < 2 {
		return word{}
	}
	c.touch(Write, l.operands[0])
	if len(l.operands) > 2 && listed("-c --command", l.operands[1].Text) {
		return c.inlineShell(l.operands[2], nil)
	}
	return c.cmd.Run(l.operands[1:])
}

// repeat follows the programs that hand their operands to a shell.
func (c call) repeat() word {
	u := usage{
		text:    "-n --interval -w --warmup -r --runs",
		runs:    "-p --prepare -s --setup -c --cleanup --conclude -S --shell -L -P",
		ordered: c.name == "watch",
	}
	l := u.parse(c.args)
	u.apply(c, l)
	if c.name == "watch" {
		l.operands = []word{shellscan.Join(l.operands, " ")}
	}
	for _, script := range l.operands {
		c.inlineShell(script, nil)
	}
	return c.output()
}

func (c call) xargs() word {
	u := usage{
		text:    "-I -J -n -P -L -s -d -E --max-args --max-procs --delimiter",
		read:    "-a --arg-file",
		runs:    "--process-slot-var",
		ordered: true,
	}
	l := u.parse(c.args)
	u.apply(c, l)
	marks := l.values("-I -J --replace")
	if l.has("-i") || (len(marks) > 0 && marks[0].Text == "") {
		marks = []word{shellscan.Literal("{}")}
	}
	// A mark may also be joined to -i, or be the value of a shortened --replace.
	hasJoinedMark := l.has("-i") &&
		!slices.Contains(c.args, shellscan.Literal("-i")) &&
		!slices.Contains(c.args, shellscan.Literal("-i{}"))
	if hasJoinedMark || l.abbreviates("--replace") {
		c.Opaque(c.cmd.Stdin)
	}
	items := []word{shellscan.Obscure(c.cmd.Stdin)}
	if !l.has("-a --arg-file -d --delimiter") {
		c.spend(len(c.cmd.Stdin.Text))
		if !c.overBudget() {
			items = xargsItems(c.cmd.Stdin, len(marks) > 0)
		}
	}
	command := l.operands
	if len(command) == 0 {
		return shellscan.Obscure(items...)
	}
	c = c.withInput(word{})
	if len(marks) == 0 {
		return shellscan.Obscure(c.cmd.Run(slices.Concat(command, items)))
	}
	for _, item := range items {
		c.runWith(command, marks[0].Text, item)
	}
	return shellscan.Obscure(items...)
}

// xargsItems splits input into words, or into lines. It gives up on quoting, and on an item that looks like an
// option, whose meaning depends on where xargs starts a new command.
func xargsItems(in word, lines bool) []word {
	isSeparator := func(r rune) bool {
		isBlank := r == ' ' || r == '\t'
		return r == '\n' || (isBlank && !lines)
	}
	fields := strings.FieldsFunc(in.Text, isSeparator)
	hasOption := slices.ContainsFunc(fields, func(field string) bool { return field[0] == '-' })
	if !in.Bounded() || in.Text == "" || strings.ContainsAny(in.Text, `'"\`) || hasOption {
		return []word{shellscan.Obscure(in)}
	}
	items := make([]word, len(fields))
	for i, field := range fields {
		items[i] = in.With(strings.TrimLeft(field, " \t"))
	}
	return items
}

// runWith follows a command with item in the place of each mark.
func (c call) runWith(command []word, mark string, item word) {
	if c.overBudget() {
		return
	}
	filled := slices.Clone(command)
	for i, w := range filled {
		marks := strings.Count(w.Text, mark)
		c.spend(marks * len(item.Text))
		if marks > 0 && !c.overBudget() {
			filled[i] = word{
				Text:    strings.ReplaceAll(w.Text, mark, item.Text),
				Glob:    w.Glob || item.Glob,
				Fetched: w.Fetched || item.Fetched,
			}
		}
	}
	c.cmd.Run(filled)
}
