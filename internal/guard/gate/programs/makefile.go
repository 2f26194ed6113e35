package programs

import (
	"cmp"
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file reads a Makefile. It knows rules, includes, plain variables and the functions that list files, and takes
// every branch of a conditional. What else it meets is an unknown value.

var (
	makeAssignment = pattern(`^(?:(?:export|override)\s+)*([\w.-]+)\s*(:{0,2}|[?+!])=\s*(.*)`)
	makeRule       = pattern(`^([^:=]+)::?([^;]*)(?:;(.*))?$`)
	makeReference  = pattern(`\$(?:\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)|\{[^{}]*\}|.)`)
	joinedLines    = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r", "")
)

// readsMakefile follows the goals of a call of make.
func (c call) readsMakefile() {
	u := usage{text: "-f --file --makefile -I -o -W", chdir: "-C --directory"}
	l := u.parse(c.args)
	for _, dir := range l.values(u.chdir) {
		c = c.in(dir)
	}
	files := l.values("-f --file --makefile")
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if file := shellscan.Literal(name); len(files) == 0 && c.exists(file.In(c.cmd.Dir)) {
			files = []word{file}
		}
	}
	if len(files) == 0 || l.has("-n --dry-run --just-print -q --question") {
		return
	}
	b := c.newBook(makeReference())
	b.variables = map[string]string{"MAKE": "make", "RM": "rm -f", "CURDIR": c.cmd.Dir.Text}
	var goals []string
	for _, operand := range b.takeVariables(l.operands) {
		if strings.Trim(operand, "0123456789") != "" { // a number is that of -j
			goals = append(goals, operand)
		}
	}
	c.readsBook(files[0], b, func(c call) []string {
		for _, file := range files {
			c.parseMakefile(b, file)
		}
		if len(goals) == 0 {
			return []string{cmp.Or(b.variables[".DEFAULT_GOAL"], b.first)}
		}
		return goals
	})
}

func (c call) parseMakefile(b *book, file word) {
	var current []*recipe
	for line := range strings.SplitSeq(joinedLines.Replace(c.pageOf(b, file)), "\n") {
		if c.spend(len(current)); c.overBudget() {
			return
		}
		command, isCommand := strings.CutPrefix(line, "\t")
		if !isCommand || current == nil {
			line, _, _ = strings.Cut(strings.TrimSpace(line), "#")
			current, command, isCommand = c.parseMakeLine(b, line, isCommand, current)
		}
		for _, target := range current {
			if isCommand {
				target.commands = append(target.commands, command)
			}
		}
	}
}

// parseMakeLine returns the rules to which the next commands belong, and any command that the line itself has.
func (c call) parseMakeLine(b *book, line string, isIndented bool, current []*recipe) ([]*recipe, string, bool) {
	if set := makeAssignment().FindStringSubmatch(line); set != nil {
		b.assign(set[1], set[2], strings.TrimSpace(set[3]))
		return nil, "", false
	}
	switch directive, rest, _ := strings.Cut(line, " "); {
	case isIndented:
	case directive == "define":
		return nil, "", false
	case listed("include -include sinclude", directive):
		c.includesMakefiles(b, rest)
		return nil, "", false
	default:
		if rule := makeRule().FindStringSubmatch(line); rule != nil {
			return b.declare(b.expand(rule[1]), strings.Fields(b.expand(rule[2]))), rule[3], rule[3] != ""
		}
	}
	return current, "", false
}

func (c call) includesMakefiles(b *book, names string) {
	for name := range strings.FieldsSeq(b.expand(names)) {
		if listed(".d .Po .Plo", path.Ext(name)) || c.Glob == nil || c.overBudget() { // a compiler's lists have no commands
			continue
		}
		c.spend(pathWork(name))
		if strings.ContainsAny(name, "*?[") {
			c.spend(workPerProcess)
		}
		for _, match := range c.Glob(shellscan.Literal(name).In(c.cmd.Dir).Text) {
			c.parseMakefile(b, shellscan.Literal(match))
		}
	}
}

// makeFunction says in the shell's terms what a function gives.
func makeFunction(name, arguments string) string {
	switch name {
	case "wildcard", "strip", "sort", "abspath", "realpath":
		return arguments
	case "shell":
		return "$( " + arguments + ")"
	case "addprefix", "addsuffix":
		affix, list, _ := strings.Cut(arguments, ",")
		words := strings.Fields(list)
		for i := range words {
			if name == "addprefix" {
				words[i] = affix + words[i]
			} else {
				words[i] += affix
			}
		}
		if len(affix)*len(words) < maxExpanded && !strings.Contains(arguments, "$(") {
			return strings.Join(words, " ")
		}
	}
	return unknownValue
}
