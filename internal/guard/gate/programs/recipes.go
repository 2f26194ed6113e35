package programs

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file reads a Makefile for what its recipes remove. It knows rules and plain variables, and takes every branch
// of a conditional. What else it meets is an unknown value.

const (
	maxMakefile  = 64 << 10 // a longer one was generated
	maxExpansion = 8        // variables within variables
	// unknownValue is what the shell scanner takes for any text.
	unknownValue = "${MAKE_VALUE}"
)

var (
	makeAssignment = pattern(`^(?:(?:export|override)\s+)*([\w.-]+)\s*(:{0,2}|[?+!])=\s*(.*)`)
	makeRule       = pattern(`^([^:=]+)::?([^;]*)(?:;(.*))?$`)
	makeReference  = pattern(`\$(?:\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\{[^{}]*\}|.)`)
)

type makeTarget struct{ needs, recipe []string }

type makefile struct {
	variables map[string]string
	targets   map[string]*makeTarget
	first     string
}

// parseMakefile takes the variables of the command line, which the file can't change.
func parseMakefile(text string, given map[string]string) makefile {
	m := makefile{variables: map[string]string{"MAKE": "make", "RM": "rm -f"}, targets: map[string]*makeTarget{}}
	maps.Copy(m.variables, given)
	var current []*makeTarget
	for line := range strings.SplitSeq(strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r", "").Replace(text), "\n") {
		recipe, isRecipe := strings.CutPrefix(line, "\t")
		line, _, _ = strings.Cut(strings.TrimSpace(line), "#")
		if set := makeAssignment().FindStringSubmatch(line); set != nil && (!isRecipe || current == nil) {
			if _, isGiven := given[set[1]]; !isGiven {
				m.assign(set[1], set[2], strings.TrimSpace(set[3]))
			}
			current = nil
		} else if !isRecipe && strings.HasPrefix(line, "define ") {
			current = nil
		} else if rule := makeRule().FindStringSubmatch(line); rule != nil && !isRecipe {
			current = m.declare(rule[1], rule[2])
			recipe, isRecipe = rule[3], true
		}
		for _, target := range current {
			if isRecipe {
				target.recipe = append(target.recipe, recipe)
			}
		}
	}
	return m
}

func (m *makefile) assign(name, operator, value string) {
	old, isSet := m.variables[name]
	switch {
	case operator == "?" && isSet:
	case operator == "+":
		m.variables[name] = old + " " + value
	case operator == "!":
		m.variables[name] = "$(shell)"
	default:
		m.variables[name] = value
	}
}

func (m *makefile) declare(names, needs string) (declared []*makeTarget) {
	needed := strings.Fields(m.expand(needs))
	for name := range strings.FieldsSeq(m.expand(names)) {
		if m.targets[name] == nil {
			m.targets[name] = &makeTarget{}
		}
		if m.first == "" && name[0] != '.' && !strings.Contains(name, "%") {
			m.first = name
		}
		m.targets[name].needs = append(m.targets[name].needs, needed...)
		declared = append(declared, m.targets[name])
	}
	return declared
}

func (m *makefile) expand(text string) string {
	room := maxScript
	var expand func(text string, depth int) string
	expand = func(text string, depth int) string {
		return makeReference().ReplaceAllStringFunc(text, func(reference string) string {
			value, isSet := m.variables[strings.Trim(reference, "$(){}")]
			room -= len(value) + 1
			switch {
			case reference == "$$":
				return "$"
			case !isSet, depth == maxExpansion, room < 0:
				return unknownValue
			}
			return expand(value, depth+1)
		})
	}
	return expand(text, 0)
}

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
	text, found := c.textOf(files[0], maxMakefile)
	if !found || !text.Known() {
		return
	}
	given := map[string]string{"CURDIR": c.cmd.Dir.Text}
	var goals []string
	for _, operand := range l.operands {
		if name, value, assigns := strings.Cut(operand.Text, "="); assigns {
			given[name] = value
		} else if strings.Trim(operand.Text, "0123456789") != "" { // a number is that of -j
			goals = append(goals, operand.Text)
		}
	}
	m := parseMakefile(text.Text, given)
	if len(goals) == 0 {
		goals = []string{cmp.Or(m.variables[".DEFAULT_GOAL"], m.first)}
	}
	c.keepsRemovals(func() { c.makes(m, path.Clean(files[0].In(c.cmd.Dir).Text), goals) })
}

func (c call) makes(m makefile, file string, goals []string) {
	for _, goal := range goals {
		target := m.targets[goal]
		if target == nil || c.overBudget() {
			continue
		}
		delete(m.targets, goal)
		c.once(file+" "+goal, func() {
			c.makes(m, file, target.needs)
			for _, line := range target.recipe {
				if script := strings.TrimLeft(m.expand(line), "@-+ \t"); shellscan.Parses(script) {
					c.withInput(word{}).cmd.Shell(shellscan.Literal(script), nil)
				}
			}
		})
	}
}

// keepsRemovals keeps only what read removes or destroys. A build overwrites its own files, and runs any program.
func (c call) keepsRemovals(read func()) {
	before := c.Effects
	read()
	met, losses := c.Rules, c.Losses[len(before.Losses):]
	c.Effects = before
	for _, rule := range slices.Clone(met) {
		c.meetsIf(rule.Class == capability.Destructive, rule)
	}
	for _, loss := range slices.Clone(losses) {
		if !slices.Contains([]LossKind{Overwritten, CopiedOnto, MovedOnto, Unpacked}, loss.Kind) {
			c.Losses = append(c.Losses, loss)
		}
	}
}
