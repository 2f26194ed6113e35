package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file reads a justfile and a Taskfile. A value that is no plain text is unknown.

// The parser compares each key with every other.
const (
	maxTaskfile      = 128 << 10
	maxTaskfileNodes = 32 << 10 // with each alias written out
)

const justText = `"[^"]*"|'[^']*'`

var (
	inBraces       = pattern(`\{\{.*?\}\}`)
	justAssignment = pattern(`^(?:(export|alias|set)\s+)?([\w-]+)\s*:=\s*(` + justText + `|[^#]*?)\s*(?:#.*)?$`)
	justImport     = pattern(`^import\??\s+(` + justText + `)`)
	justFolder     = pattern(`^\[.*working-directory\s*[:(]\s*(` + justText + `)`)
	justHeader     = pattern(`^@?([\w-]+)((?:` + justText + `|[^:"'])*):([^#]*)`)
	justParameter  = pattern(`([+*]?)\$?([\w-]+)(?:\s*=\s*(` + justText + `|\S+))?`)
	justNeed       = pattern(`\([^)]*\)|[\w-]+`)
	unquoted       = strings.NewReplacer("(", "", ")", "", `"`, "", "'", "")
)

// findBook returns the file that an option names, or else the nearest one, and the call in its folder.
func (c call) findBook(given []word, names ...string) (_ call, file word, found bool) {
	if len(given) > 0 {
		file = given[0].In(c.cmd.Dir)
	} else {
		for folder := range c.foldersUp() {
			isThere := func(name string) bool { return c.exists(shellscan.Literal(folder + "/" + name)) }
			if at := slices.IndexFunc(names, isThere); at >= 0 {
				file = shellscan.Literal(folder + "/" + names[at])
				break
			}
		}
	}
	if file.Text == "" || !file.Known() {
		return c, file, false
	}
	return c.in(file.With(path.Dir(file.Text))), file, true
}

func (c call) just() word {
	l := usage{text: "-f --justfile -d --working-directory --shell --color", ordered: true}.parse(c.args)
	inside, file, found := c.findBook(l.values("-f --justfile"), "justfile", "Justfile", ".justfile", "JUSTFILE")
	if found && !l.has("-n --dry-run -l --list -s --show --summary --dump --evaluate --fmt --version -h --help") {
		for _, dir := range l.values("-d --working-directory") {
			inside = c.in(dir)
		}
		b := c.newBook(inBraces())
		operands := b.takeVariables(l.operands)
		inside.readsBook(file, b, func(c call) []string {
			c.parseJustfile(b, file)
			return justGoals(b, operands)
		})
	}
	return builder.follow(c)
}

// justGoals gives each recipe as many of the following operands as it takes.
func justGoals(b *book, operands []string) (goals []string) {
	if len(operands) == 0 {
		return []string{b.first}
	}
	for len(operands) > 0 {
		end := 1
		if found := b.recipes[operands[0]]; found != nil {
			end = min(1+len(found.parameters), len(operands))
			if slices.ContainsFunc(found.parameters, func(p parameter) bool { return p.takesRest }) {
				end = len(operands)
			}
		}
		goals, operands = append(goals, strings.Join(operands[:end], " ")), operands[end:]
	}
	return goals
}

func justValue(expression string) string {
	if len(expression) < 2 || !strings.ContainsAny(expression[:1], `"'`) || strings.Count(expression, expression[:1]) != 2 {
		return unknownValue
	}
	if text, isWhole := strings.CutSuffix(expression[1:], expression[:1]); isWhole {
		return text
	}
	return unknownValue
}

func (c call) parseJustfile(b *book, file word) {
	current := &recipe{}
	var usualFolder, nextFolder string
	var imports []string
	aliases := map[string]string{}
	for line := range strings.SplitSeq(joinedLines.Replace(c.pageOf(b, file)), "\n") {
		if command := strings.TrimSpace(line); command == "" {
			continue
		} else if line[0] == ' ' || line[0] == '\t' {
			current.commands = append(current.commands, command)
			continue
		}
		current = &recipe{}
		if set := justAssignment().FindStringSubmatch(line); set != nil {
			switch {
			case set[1] == "alias":
				aliases[set[2]] = set[3]
			case set[1] == "set" && set[2] == "working-directory":
				usualFolder = justValue(set[3])
			default:
				b.assign(set[2], "", justValue(set[3]))
			}
		} else if other := justImport().FindStringSubmatch(line); other != nil {
			imports = append(imports, justValue(other[1]))
		} else if folder := justFolder().FindStringSubmatch(line); folder != nil {
			nextFolder = justValue(folder[1])
		} else if header := justHeader().FindStringSubmatch(line); header != nil {
			current = declareJust(b, header[1], header[2], header[3])
			current.dir, nextFolder = cmp.Or(nextFolder, usualFolder), ""
		}
	}
	for _, name := range imports { // last, since the default is the first recipe of this file
		c.parseJustfile(b, shellscan.Literal(name).In(file.With(path.Dir(file.Text))))
	}
	for alias, name := range aliases {
		if found := b.recipes[name]; found != nil {
			b.recipes[alias] = found
		}
	}
}

func declareJust(b *book, name, parameters, needs string) *recipe {
	declared := &recipe{}
	b.recipes[name], b.first = declared, cmp.Or(b.first, name)
	for _, need := range justNeed().FindAllString(needs, -1) {
		declared.needs = append(declared.needs, unquoted.Replace(need))
	}
	for _, p := range justParameter().FindAllStringSubmatch(parameters, -1) {
		declared.parameters = append(declared.parameters, parameter{p[2], justValue(p[3]), p[1] != ""})
	}
	return declared
}

// A taskfileEntry is a task, or one of its steps. Each may be written as a command, a list or a table.
type taskfileEntry struct {
	Cmd, Task, Dir string
	Cmds, Deps     []taskfileEntry
	Defer          *taskfileEntry
	Aliases        []string
	Vars           map[string]yaml.Node
	Tasks          map[string]taskfileEntry
}

// UnmarshalYAML takes all three forms.
func (e *taskfileEntry) UnmarshalYAML(node *yaml.Node) error {
	type table taskfileEntry
	switch node.Kind {
	case yaml.ScalarNode:
		return node.Decode(&e.Cmd)
	case yaml.SequenceNode:
		return node.Decode(&e.Cmds)
	}
	return node.Decode((*table)(e))
}

func (e taskfileEntry) variables() (all []parameter) {
	for name, node := range e.Vars {
		if node.Kind != yaml.ScalarNode {
			node.Value = unknownValue
		}
		all = append(all, parameter{name: "." + name, value: node.Value})
	}
	return all
}

func (c call) task() word {
	own, passed := c.args, []word(nil)
	if at := slices.Index(own, shellscan.Literal("--")); at >= 0 {
		own, passed = own[:at], own[at+1:]
	}
	l := usage{text: "-t --taskfile -d --dir -o --output"}.parse(own)
	inside := c
	for _, dir := range l.values("-d --dir") {
		inside = c.in(dir)
	}
	inside, file, found := inside.findBook(l.values("-t --taskfile"), "Taskfile.yml", "taskfile.yml", "Taskfile.yaml",
		"taskfile.yaml", "Taskfile.dist.yml", "Taskfile.dist.yaml")
	if found && !l.has("-n --dry -l --list -a --list-all --summary --status --version -h --help") {
		b := c.newBook(inBraces())
		goals := b.takeVariables(l.operands)
		if len(goals) == 0 {
			goals = []string{"default"}
		}
		given := map[string]string{".CLI_ARGS": shellscan.Join(passed, " ").Text}
		for name, value := range b.given {
			given["."+name] = value
		}
		b.given = given
		inside.readsBook(file, b, func(c call) []string {
			c.parseTaskfile(b, file)
			return goals
		})
	}
	return builder.follow(c)
}

// decodeTaskfile bounds the aliases itself, since the parser's own check does not see through UnmarshalYAML.
func decodeTaskfile(text string) (top taskfileEntry, isWhole bool) {
	var document yaml.Node
	if len(text) > maxTaskfile || yaml.Unmarshal([]byte(text), &document) != nil {
		return top, false
	}
	if roomAfter(&document, maxTaskfileNodes) < 0 {
		return top, false
	}
	err := document.Decode(&top)
	return top, err == nil
}

// roomAfter takes one from room for each node. It stops below zero, so an alias may hold itself.
func roomAfter(node *yaml.Node, room int) int {
	if node == nil || room < 0 {
		return room
	}
	room = roomAfter(node.Alias, room-1)
	for _, child := range node.Content {
		if room = roomAfter(child, room); room < 0 {
			break
		}
	}
	return room
}

func (c call) parseTaskfile(b *book, file word) {
	top, isWhole := decodeTaskfile(c.pageOf(b, file))
	if !isWhole {
		b.unread = append(b.unread, file)
	}
	for _, variable := range top.variables() {
		b.assign(variable.name, "", variable.value)
	}
	for name, task := range top.Tasks {
		declared := &recipe{dir: task.Dir, parameters: task.variables(), commands: []string{task.Cmd}}
		for _, need := range task.Deps {
			declared.needs = append(declared.needs, cmp.Or(need.Task, need.Cmd))
		}
		for _, step := range task.Cmds {
			if step.Defer != nil {
				step = *step.Defer
			}
			declared.needs = append(declared.needs, step.Task)
			declared.commands = append(declared.commands, step.Cmd)
		}
		for _, alias := range append(task.Aliases, name) {
			b.recipes[alias] = declared
		}
	}
}
