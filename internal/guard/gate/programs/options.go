package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// listed reports whether name is one of the words of list.
func listed(list, name string) bool {
	for name != "" {
		at := strings.Index(list, name)
		if at < 0 {
			break
		}
		if end := at + len(name); (at == 0 || list[at-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return !strings.ContainsAny(name, " \t\n")
		}
		next := strings.IndexAny(list[at:], " \n")
		if next < 0 {
			break
		}
		list = list[at+next+1:]
	}
	return false
}

// listedOrAbbreviated also takes a shortened long option, as GNU programs and git do.
func listedOrAbbreviated(list, name string) bool {
	if listed(list, name) {
		return true
	}
	isLong := len(name) > 2 && name[1] == '-'
	return isLong && strings.Contains(" "+list, " "+name)
}

type option struct {
	name  string
	value word
}

// A line is a program's arguments, sorted out.
type line struct {
	options  []option
	operands []word
}

func (l line) has(names string) bool {
	return slices.ContainsFunc(l.options, func(o option) bool { return listedOrAbbreviated(names, o.name) })
}

// abbreviates reports whether one of these options is cut short, which values does not follow.
func (l line) abbreviates(names string) bool {
	return slices.ContainsFunc(l.options, func(o option) bool {
		return listedOrAbbreviated(names, o.name) && !listed(names, o.name)
	})
}

func (l line) values(names string) []word {
	var values []word
	for _, o := range l.options {
		if listed(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// A usage says how a program reads its arguments. An option that it leaves out is taken to have no value of its
// own, so that what follows is judged as an operand: a gap here can only stop more calls.
type usage struct {
	operands Access // what is done to them; zero if they are text
	// The options whose value is text, a file that is read, one that is written, a folder to work in, or code.
	text, read, write, chdir, runs string
	// pattern means that the first operand is text, unless one of these options gave that.
	pattern string
	single  bool // -abc is one option, not three
	ordered bool // options end at the first operand
	builds  bool // it runs the workspace's own code
}

func (u usage) takesValue(name string) bool {
	return listed(u.text, name) ||
		listed(u.read, name) ||
		listed(u.write, name) ||
		listed(u.chdir, name) ||
		listed(u.runs, name)
}

func (u usage) parse(args []word) line {
	var l line
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg.Text == "--" {
			l.operands = append(l.operands, args[i+1:]...)
			break
		}
		if len(arg.Text) < 2 || arg.Text[0] != '-' {
			if u.ordered {
				l.operands = args[i:]
				break
			}
			l.operands = append(l.operands, arg)
			continue
		}
		var open bool
		l.options, open = u.split(l.options, arg)
		if open && i+1 < len(args) {
			i++
			l.options[len(l.options)-1].value = args[i]
		}
	}
	return l
}

// maxCluster is more letters than any program has options.
const maxCluster = 128

// split adds the options in one word, and reports whether the last still needs its value.
func (u usage) split(options []option, arg word) (_ []option, open bool) {
	text := arg.Text
	name, value, joined := strings.Cut(text, "=")
	if text[1] == '-' || u.takesValue(name) || (u.single && !startsPath(text[2:])) {
		return append(options, option{name, arg.With(value)}), !joined && u.takesValue(name)
	}
	for i := 1; i < len(text); i++ {
		if i > maxCluster {
			return append(options, option{name: shellscan.Hole}), false
		}
		name, rest := "-"+text[i:i+1], text[i+1:]
		if u.takesValue(name) || (startsPath(rest) && rest != ".") {
			return append(options, option{name, arg.With(rest)}), rest == ""
		}
		options = append(options, option{name: name})
	}
	return options, false
}

func startsPath(text string) bool { return text != "" && strings.ContainsAny(text[:1], "/.~") }

// apply notes what the options do, and returns the call in the folder that they choose.
func (u usage) apply(c call, l line) call {
	for _, dir := range l.values(u.chdir) {
		c = c.in(dir)
	}
	for _, o := range l.options {
		switch {
		case listed(u.text, o.name), listed(u.chdir, o.name):
		case listed(u.read, o.name):
			c.touch(Read, o.value)
		case listed(u.write, o.name):
			c.touch(Write, o.value)
			if u.builds || !slices.Contains(l.operands, o.value) { // sort -o a a edits a
				c.loses(Overwritten, o.value)
			}
		case listedOrAbbreviated(u.runs, o.name):
			c.Opaque(o.value)
		case strings.Contains(o.name, shellscan.Hole):
			c.meets(rules.UnknownPath)
		case listedOrAbbreviated(u.write, o.name): // shortened, so its value may be the next word
			c.touch(Write, o.value)
			c.touch(Write, l.operands...)
		default:
			c.mention(o.value)
		}
	}
	return c
}

// files returns the operands that name files.
func (u usage) files(c call, l line) []word {
	if u.pattern == "" || len(l.operands) == 0 || l.has(u.pattern) {
		return l.operands
	}
	if first := l.operands[0]; strings.HasPrefix(first.Text, shellscan.Hole) {
		c.meets(rules.UnknownPath) // it could be an option
	} else if first.Glob {
		return l.operands // it may be several words
	}
	return l.operands[1:]
}

func (u usage) follow(c call) word {
	l := u.parse(c.args)
	c = u.apply(c, l)
	files := u.files(c, l)
	switch u.operands {
	case 0:
	case Mention:
		c.mention(files...)
	default:
		c.touch(u.operands, files...)
	}
	if u.builds {
		c.judgeTargets(l)
		c.emptiesOutput(l, l.values(u.write))
		c.buildsHere()
	} else if len(files) == 0 && u.operands != 0 && c.cmd.Stdin.Text == "" {
		c.touch(Look, shellscan.Literal("."))
	}
	return c.output(files...)
}

// mention judges words that a program may take for anything: a path, a URL, or a setting that holds either.
func (c call) mention(words ...word) {
	for _, w := range words {
		c.spend(len(w.Text))
		if c.overBudget() {
			return
		}
		if c.Everyday && c.isNoPath(w) {
			continue
		}
		if _, value, ok := strings.Cut(w.Text, "="); ok && (startsPath(value) || isURL(value)) {
			c.mention(w.With(value))
		}
		// The project's own code could open any file anyway, but an unknown task may be a deploy.
		mayBeTask := strings.HasPrefix(w.Text, shellscan.Hole) && c.mayNameTask(w)
		if isURL(w.Text) {
			c.fetch(w, false)
		} else if !c.Everyday || w.Bounded() || w.Fetched || mayBeTask || strings.Contains(w.Text, "/") {
			c.touch(Mention, w.With(strings.TrimPrefix(w.Text, "@")))
		}
	}
}
