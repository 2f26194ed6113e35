package programs

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file follows the recipes of make, just and task for what they remove.

const (
	maxExpansion = 8        // variables within variables
	maxExpanded  = 16 << 10 // the text that one line's variables add
	// unknownValue is what the shell scanner takes for any text.
	unknownValue = "${MAKE_VALUE}"
)

// A recipe is a rule of a Makefile, or a task.
type recipe struct {
	needs      []string // each is a name, and then any arguments
	commands   []string
	dir        string
	parameters []parameter
}

// A parameter is a variable of one recipe. Its value holds unless an argument is given.
type parameter struct {
	name, value string
	takesRest   bool
}

// A book has the recipes of one file, and of those that it includes.
type book struct {
	reader    *reader        // whose budget it spends
	reference *regexp.Regexp // to a variable
	variables map[string]string
	given     map[string]string // on the command line, which the file can't change
	recipes   map[string]*recipe
	patterns  []string // the names that have a %
	first     string
	done      map[string]bool // the files that have been read, and the goals that have been followed
	unread    []word          // the files that are too long
}

func (r *reader) newBook(reference *regexp.Regexp) *book {
	return &book{
		reader: r, reference: reference, variables: map[string]string{}, given: map[string]string{},
		recipes: map[string]*recipe{}, done: map[string]bool{},
	}
}

// takeVariables returns the operands that set none.
func (b *book) takeVariables(operands []word) (others []string) {
	for _, operand := range operands {
		if name, value, assigns := strings.Cut(operand.Text, "="); assigns {
			b.given[name] = value
		} else {
			others = append(others, operand.Text)
		}
	}
	return others
}

func (b *book) assign(name, operator, value string) {
	old, isSet := b.variables[name]
	b.reader.spend(len(old) / 256)
	switch {
	case operator == "?" && isSet:
	case operator == "+":
		b.variables[name] = old + " " + value
	case strings.HasPrefix(operator, ":"): // as in FILES := $(FILES) more
		b.variables[name] = strings.Replace(value, "$("+name+")", cmp.Or(old, unknownValue), 1)
	case operator == "!":
		b.variables[name] = "$(shell " + value + ")"
	default:
		b.variables[name] = value
	}
}

func (b *book) declare(names string, needs []string) (declared []*recipe) {
	for name := range strings.FieldsSeq(names) {
		if b.reader.spend(len(needs)); b.reader.overBudget() {
			break
		}
		if b.recipes[name] == nil {
			b.recipes[name] = &recipe{}
			if strings.Contains(name, "%") {
				b.patterns = append(b.patterns, name)
			} else if b.first == "" && name[0] != '.' {
				b.first = name
			}
		}
		b.recipes[name].needs = append(b.recipes[name].needs, needs...)
		declared = append(declared, b.recipes[name])
	}
	return declared
}

func (b *book) expand(text string) string {
	room := maxExpanded
	var expand func(text string, depth int) string
	expand = func(text string, depth int) string {
		return b.reference.ReplaceAllStringFunc(text, func(reference string) string {
			name := strings.Trim(reference, "$(){} ")
			value, isSet := b.given[name]
			if !isSet {
				value, isSet = b.variables[name]
			}
			room -= len(value) + 1
			b.reader.spend(workPerWord)
			function, arguments, isCall := strings.Cut(reference[1:len(reference)-1], " ")
			switch {
			case reference == "$$":
				return "$"
			case depth == maxExpansion, room < 0, b.reader.overBudget():
			case isSet:
				return expand(value, depth+1)
			case isCall && reference[0] == '$':
				value = makeFunction(function[1:], expand(arguments, depth+1))
				room -= len(value)
				return value
			}
			return unknownValue
		})
	}
	text = expand(text, 0)
	b.reader.spend(min(maxExpanded-room, maxExpanded))
	return text
}

// pageOf gives the text of one of a book's files, the first time that it is asked for.
func (c call) pageOf(b *book, file word) string {
	name := path.Clean(file.In(c.cmd.Dir).Text)
	if b.done[name] || c.overBudget() {
		return ""
	}
	b.done[name] = true
	text, found := c.textOf(file, maxScript)
	if !found && c.startOf(file) != "" {
		b.unread = append(b.unread, file)
	}
	if !found || !text.Known() {
		return ""
	}
	c.spend(len(text.Text))
	return text.Text
}

// readsBook follows the goals that parse returns.
func (c call) readsBook(file word, b *book, parse func(call) (goals []string)) {
	isWhole := c.apart(func(c call) {
		c.keepsRemovals(func() { c.follows(b, path.Clean(file.In(c.cmd.Dir).Text), parse(c)) })
	})
	if !isWhole {
		b.unread = append(b.unread, file)
	}
	for _, file := range b.unread {
		c.cannotRead(file)
	}
}

func (c call) follows(b *book, file string, goals []string) {
	for _, goal := range goals {
		words := strings.Fields(goal)
		if len(words) == 0 || b.done[goal] || c.overBudget() {
			continue
		}
		b.done[goal] = true
		c.spend(workPerWord + len(goal) + len(b.patterns) + len(c.reading))
		c.once(file+" "+goal, func() {
			if found := b.recipes[words[0]]; found != nil {
				c.runsRecipe(b, file, found, words[1:])
				if len(found.commands) > 0 {
					return
				}
			}
			if found, name, stem := b.byPattern(goal); found != nil {
				// As in make, a chain uses each pattern once. "%: common-%" would else never end.
				c.once(file+" "+name, func() { c.runsRecipe(b, file, found, []string{stem}) })
			}
		})
	}
}

// byPattern leaves out the names of files, whose rules only compile them.
func (b *book) byPattern(goal string) (_ *recipe, name, stem string) {
	for _, name := range b.patterns {
		prefix, suffix, _ := strings.Cut(name, "%")
		rest, starts := strings.CutPrefix(goal, prefix)
		if stem, ends := strings.CutSuffix(rest, suffix); starts && ends && stem != "" && path.Ext(goal) == "" {
			found := recipe{commands: b.recipes[name].commands, parameters: []parameter{{name: "*"}}}
			for _, need := range b.recipes[name].needs {
				found.needs = append(found.needs, strings.Replace(need, "%", stem, 1))
			}
			return &found, name, stem
		}
	}
	return nil, "", ""
}

func (c call) runsRecipe(b *book, file string, r *recipe, arguments []string) {
	c.spend(len(r.needs) + len(r.parameters))
	c.follows(b, file, r.needs)
	for i, p := range r.parameters {
		if i < len(arguments) && p.takesRest {
			p.value = strings.Join(arguments[i:], " ")
		} else if i < len(arguments) {
			p.value = arguments[i]
		}
		if outer, isSet := b.variables[p.name]; isSet {
			defer b.assign(p.name, "", outer)
		}
		b.assign(p.name, "", p.value)
	}
	if r.dir != "" {
		c = c.in(shellscan.Literal(b.expand(r.dir)))
	}
	commands := r.commands
	if len(commands) > 0 && strings.HasPrefix(commands[0], "#!") && isShellScript(commands[0]) { // as just has it
		commands = []string{strings.Join(commands, "\n")}
	}
	for _, command := range commands {
		if c.spend(len(command)); c.overBudget() {
			return
		}
		if script := strings.TrimLeft(b.expand(command), "@-+ \t"); shellscan.Parses(script) {
			c.withInput(word{}).cmd.Shell(shellscan.Literal(script), nil)
		}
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
