package programs

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file has the programs whose output matters, because it may become a path or a command.

var tokenLine = word{Text: shellscan.Token + "\n"}

// pattern compiles on first use: a hook starts a new process for every call.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// token follows a program that prints one plain name or number.
func (c call) token() word {
	if c.name == "hostname" && len(c.args) > 0 {
		l := usage{}.parse(c.args)
		c.meetsIf(len(l.operands) > 0 || l.has("-F --file"), rules.ControlMachine)
		return shellscan.Unknown() // it may print nothing
	}
	return tokenLine
}

// A format can spell anything, so it is plain only if each word starts with a field that is never blank.
var plainDateFormat = pattern(`^\+(?:%[-0]?[a-mo-su-zA-Y][\w:.,-]*| )+$`)

func (c call) date() word {
	u := usage{text: "-d --date -r -v", read: "-f --file"}
	l := u.parse(c.args)
	u.apply(c, l)
	c.meetsIf(l.has("-s --set"), rules.ControlMachine)
	out := tokenLine
	for _, operand := range l.operands {
		c.meetsIf(!strings.HasPrefix(operand.Text, "+") && !l.has("-j"), rules.ControlMachine)
		if !plainDateFormat().MatchString(operand.Text) {
			out = shellscan.Unknown()
		}
	}
	return out
}

// seq prints tokens only if it is sure to print one, since "$(seq 0)/etc" is a path in the root.
func (c call) seq() word {
	first, last := 1, 0
	for i, arg := range c.args {
		n, err := strconv.Atoi(arg.Text)
		if err != nil || n < 0 {
			return shellscan.Unknown()
		}
		last = n
		if i == 0 && len(c.args) > 1 {
			first = n
		}
	}
	if first > last {
		return shellscan.Unknown()
	}
	return tokenLine
}

func (c call) echo() word {
	args, end := c.args, "\n"
	for len(args) > 0 && isEchoOption(args[0].Text) {
		if strings.Contains(args[0].Text, "n") {
			end = ""
		}
		args = args[1:]
	}
	out := shellscan.Join(args, " ")
	if strings.Contains(out.Text, `\`) { // whether echo reads escapes depends on the shell
		return shellscan.Obscure(out)
	}
	return out.With(out.Text + end)
}

func (c call) printf() word {
	if len(c.args) == 0 {
		return word{}
	}
	format := c.args[0]
	pieces := strings.Split(format.Text, "%s")
	onlyStrings := strings.Count(format.Text, "%") == len(pieces)-1 && !strings.HasPrefix(format.Text, "-")
	if !format.Known() || !onlyStrings || len(format.Text)*len(c.args) > 1<<16 {
		return shellscan.Obscure(c.args...)
	}
	var out []word
	for args := c.args[1:]; ; {
		for i, piece := range pieces {
			if i > 0 && len(args) > 0 {
				out, args = append(out, args[0]), args[1:]
			}
			out = append(out, shellscan.Unescape(piece))
		}
		if len(args) == 0 || len(pieces) == 1 {
			return shellscan.Join(out, "")
		}
	}
}

func (c call) pathTool() word {
	l := usage{}.parse(c.args)
	out := shellscan.Obscure(c.args...)
	if c.name == "realpath" || c.name == "readlink" {
		c.touch(Look, l.operands...)
	}
	switch n := len(l.operands); {
	case c.name == "pwd":
		out = c.cmd.Dir
	case n == 0 || !l.operands[0].Bounded() || strings.Contains(l.operands[0].Text, "\n"):
	case c.name == "basename" && n <= 2 && len(l.options) == 0:
		suffix := shellscan.Join(l.operands[1:], "").Text
		out = l.operands[0].With(strings.TrimSuffix(path.Base(l.operands[0].Text), suffix))
	case n > 1:
	case c.name == "dirname" && !strings.Contains(l.operands[0].Text, ".."):
		out = l.operands[0].With(path.Dir(path.Clean(l.operands[0].Text)))
	case c.name == "realpath" && len(l.options) == 0, c.name == "readlink" && l.has("-f"):
		out = l.operands[0].In(c.cmd.Dir)
	case c.name == "which" && !strings.Contains(l.operands[0].Text, "/"):
		out = l.operands[0].With("/usr/bin/" + l.operands[0].Text)
	}
	return out.With(out.Text + "\n")
}

func (c call) mktemp() word {
	c.Changes = true
	l := usage{text: "-p --suffix"}.parse(c.args)
	made := word{Text: TempDir}
	if dirs := l.values("-p --tmpdir"); len(dirs) > 0 && dirs[0].Text != "" {
		made = dirs[0].With(dirs[0].Text + "/" + shellscan.Token)
	} else if len(l.operands) > 0 && !l.has("-t --tmpdir") {
		made = l.operands[0].With(l.operands[0].Text + shellscan.Token)
	}
	c.touch(Write, made)
	return made.With(made.Text + "\n")
}

func (c call) cat() word {
	l := reads.parse(c.args)
	out := reads.follow(c)
	// What the script wrote to a file is not sure to be there still, so only the input is passed on.
	if len(l.options) == 0 && (len(l.operands) == 0 || slices.Equal(l.operands, []word{standardInput})) {
		return c.cmd.Stdin
	}
	return out
}

// lineFilter follows a filter that only picks or reorders lines, so that a list of files stays one.
func lineFilter(u usage) follower {
	return func(c call) word {
		out := u.follow(c)
		l := u.parse(c.args)
		filtersNames := c.cmd.Stdin.Glob && len(u.files(c, l)) == 0
		if filtersNames && !l.has("-c --bytes -o --only-matching --replace -e --echo") {
			return c.cmd.Stdin
		}
		return out
	}
}

// anyBelow is each file of that name at any depth of the folders.
func anyBelow(folders []word, names ...string) word {
	if len(folders) == 0 {
		folders = []word{shellscan.Literal(".")}
	}
	size := len(folders)*len(strings.Join(names, "/")) + len(names)*len(shellscan.Join(folders, "/").Text)
	if size > 1<<14 {
		return shellscan.Unknown()
	}
	var lines []word
	for _, folder := range folders {
		for _, name := range names {
			lines = append(lines, word{Text: folder.Text + anyDepth + name + "\n", Glob: true, Fetched: folder.Fetched})
		}
	}
	return shellscan.Join(lines, "")
}

// anyUnignored is anyBelow without the files that git ignores.
func anyUnignored(folders []word, names ...string) word {
	all := anyBelow(folders, names...)
	return all.With(strings.ReplaceAll(all.Text, anyDepth, anyDepth+unignored))
}

func (u usage) search(c call) word {
	filters := "--include -g --glob --iglob"
	u = u.withText(filters)
	l := u.parse(c.args)
	names := []string{"*"}
	isExclusion := func(name string) bool { return strings.HasPrefix(name, "!") }
	wanted := slices.DeleteFunc(texts(l.values(filters)), isExclusion)
	if len(wanted) > 0 {
		names = wanted
		c.access(Read, anyBelow(nil, names...), c.cmd.Dir)
	}
	listsFiles := l.has("-l --files") || (l.has("-L") && c.name != "rg")
	c.showsNothing = listsFiles || len(l.values(onlyNames)) > 0
	sweep, isRecursive := c.sweepOfSearch(l)
	roots := u.files(c, l)
	readsInput := c.cmd.Stdin.Text != "" && !strings.HasSuffix(c.name, "grep")
	if len(roots) == 0 && !readsInput {
		roots = []word{shellscan.Literal(".")}
	}
	if isRecursive && !c.showsNothing {
		c.sweeps(sweep, roots...)
	}
	if listsFiles {
		u.follow(c)
		if sweep.SkipsIgnored {
			return anyUnignored(roots, names...)
		}
		return anyBelow(roots, names...)
	}
	if l.has("-r") && c.name == "rg" {
		return u.follow(c)
	}
	return lineFilter(u)(c)
}

func (c call) ls() word {
	u := looks.withText("-I")
	u.follow(c)
	l := u.parse(c.args)
	if slices.ContainsFunc(l.options, func(o option) bool { return !listed("-1 -t -r -d -S", o.name) }) {
		return shellscan.Unknown()
	}
	return shellscan.Join(append(l.operands, word{Text: "*\n", Glob: true}), "\n")
}

func (c call) wc() word {
	out := reads.follow(c)
	if len(reads.parse(c.args).operands) == 0 {
		return tokenLine
	}
	return out
}

// inputThenOutput follows a program whose second operand is its output.
func (c call) inputThenOutput() word {
	u := usage{text: "-f -s -w -l -g -o"}
	if c.name == "xxd" {
		u.text += " -c"
	}
	l := u.parse(c.args)
	for i, file := range l.operands {
		if i == 0 {
			c.touch(Read, file)
		} else {
			c.touch(Write, file)
			c.loses(Overwritten, file)
		}
	}
	if c.name == "uniq" && c.cmd.Stdin.Glob && len(c.args) == 0 {
		return c.cmd.Stdin
	}
	return c.output(l.operands...)
}

var (
	jqEnvironment = pattern(`(?:^|[^.\w"$])(?:\$ENV|env|strenv)\b(?:[.(](\w+))?`)
	jqLoads       = pattern(`(?:^|[^.\w"$])(?:(?:import|include)\s*"|(?:load\w*|strload|eval)\s*\()`)
)

func (c call) jq() word {
	var args []word
	for i := 0; i < len(c.args); i++ {
		switch text := c.args[i].Text; {
		case i+2 < len(c.args) && listed("--arg --argjson --slurpfile --rawfile", text):
			i += 2
			if strings.HasSuffix(text, "file") {
				c.touch(Read, c.args[i])
			}
		case i == 0 && c.name == "yq" && listed("e eval eval-all", text):
		default:
			args = append(args, c.args[i])
		}
	}
	u := usage{operands: Read, pattern: "-f --from-file", text: "--indent -o", read: "-L"}
	l := u.parse(args)
	if c.name == "yq" && l.has("-i --inplace --in-place") {
		u.operands = Write
	}
	if len(l.operands) > 0 {
		filter := withoutStrings(l.operands[0].Text)
		c.meetsIf(jqLoads().MatchString(filter), rules.UnknownPath)
		for _, use := range jqEnvironment().FindAllStringSubmatch(filter, -1) {
			c.readVariable(use[1])
		}
		if c.name == "yq" && len(l.operands) == 1 && strings.LastIndex(l.operands[0].Text, ".y") > 0 {
			u.pattern = "" // with one operand, yq takes a file
		}
	}
	c.args = args
	return u.follow(c)
}

var plainString = pattern(`"[^"\\]*"`)

func withoutStrings(code string) string { return plainString().ReplaceAllString(code, `""`) }

func isEchoOption(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && strings.Trim(arg[1:], "neE") == ""
}
