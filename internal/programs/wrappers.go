package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/rules"
	"github.com/spark-remote/spark-remote/internal/shellscan"
)

func addWrappers(add func(names string, follow follower)) {
	add("nohup setsid builtin busybox toybox unbuffer chronic caffeinate", wrapper(usage{}, 0))
	add("exec", wrapper(usage{text: "-a"}, 0))
	add("nice ionice", wrapper(usage{text: "-n -c --adjustment --class"}, 0))
	add("stdbuf", wrapper(usage{text: "-i -o -e"}, 0))
	add("time", wrapper(usage{text: "-f --format", write: "-o --output"}, 0))
	add("strace ltrace", wrapper(usage{text: "-e -s", write: "-o", runs: "-p -E"}, 0))
	add("timeout gtimeout", wrapper(usage{text: "-s -k --signal --kill-after"}, 1))
	add("taskset chrt", wrapper(usage{}, 1))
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
	c = u.apply(c, l).fed(c.cmd.Stdin) // fed makes a copy, whose environment is ours to change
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
	u := usage{text: "-n --interval -w --warmup -r --runs", runs: "-p --prepare -s --setup -c --cleanup --conclude -S --shell -L -P", ordered: c.name == "watch"}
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
	u := usage{text: "-I -J -n -P -L -s -d -E --max-args --max-procs --delimiter", read: "-a --arg-file", ordered: true}
	l := u.parse(c.args)
	u.apply(c, l)
	items := []word{shellscan.Obscure(c.cmd.Stdin)}
	if in := c.cmd.Stdin; in.Bounded() && in.Text != "" && !strings.ContainsAny(in.Text, `'"\`) && !l.has("-a --arg-file -d --delimiter") {
		items = nil
		for field := range strings.FieldsSeq(in.Text) {
			items = append(items, in.With(field))
		}
	}
	command := l.operands
	if len(command) == 0 {
		return shellscan.Obscure(items...)
	}
	c = c.fed(word{})
	marks := l.values("-I -J --replace")
	if l.has("-i") || len(marks) > 0 && marks[0].Text == "" {
		marks = []word{shellscan.Literal("{}")}
	}
	if len(marks) == 0 {
		return shellscan.Obscure(c.cmd.Run(slices.Concat(command, items)))
	}
	for _, item := range items {
		c.cmd.Run(substitute(command, marks[0].Text, item))
	}
	return shellscan.Obscure(items...)
}

func substitute(command []word, mark string, item word) []word {
	filled := slices.Clone(command)
	for i, w := range filled {
		if strings.Count(w.Text, mark)*len(item.Text) > 1<<16 {
			filled[i] = shellscan.Obscure(w, item)
		} else if strings.Contains(w.Text, mark) {
			filled[i] = word{Text: strings.ReplaceAll(w.Text, mark, item.Text), Glob: w.Glob || item.Glob, Fetched: w.Fetched || item.Fetched}
		}
	}
	return filled
}
