package goss

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/declared"
)

// An entry hands out a test's attributes, and knows which of them were not used.
type entry struct {
	names       []string
	attributes  map[string]*yaml.Node
	notes       []string
	refusal     string // why the whole test is left out
	differences []difference
	further     []declared.Draft // for what one check can't hold
	sockets     map[socket]bool  // whether each port of the gossfile is to listen
}

func newEntry(t test, sockets map[socket]bool) *entry {
	e := &entry{attributes: map[string]*yaml.Node{}, sockets: sockets}
	for name, value := range pairs(t.node) {
		if e.attributes[name.Value] != nil {
			e.refuse("it has %.40s twice", name.Value)
		}
		e.names = append(e.names, name.Value)
		e.attributes[name.Value] = value
	}
	return e
}

func (e *entry) differs(how difference) {
	if !slices.Contains(e.differences, how) {
		e.differences = append(e.differences, how)
	}
}

func (e *entry) also(draft declared.Draft) { e.further = append(e.further, draft) }

func (e *entry) refuse(format string, args ...any) {
	e.refusal = cmp.Or(e.refusal, fmt.Sprintf(format, args...))
}

func (e *entry) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

// take returns an attribute and counts it as used. It is nil if it is missing or asserts nothing.
func (e *entry) take(name string) *yaml.Node {
	node := e.attributes[name]
	delete(e.attributes, name)
	if node == nil || isEmpty(node) {
		return nil
	}
	return node
}

func isEmpty(node *yaml.Node) bool {
	return node.ShortTag() == "!!null" || (node.Value == "" && len(node.Content) == 0)
}

// text returns a plain value as it is written, so that a mode of 0644 stays that.
func (e *entry) text(name string) string {
	if node := e.attributes[name]; node != nil && node.Value == "" && node.ShortTag() == "!!str" {
		e.note("its %s is an empty text", name)
	}
	node := e.take(name)
	if node == nil {
		return ""
	}
	if node = cmp.Or(argumentOf(node, "equal"), node); node.Kind != yaml.ScalarNode {
		e.note("its %s is a matcher", name)
	}
	return node.Value
}

func (e *entry) isNumber(name string) bool {
	node := e.attributes[name]
	return node != nil && node.ShortTag() == "!!int"
}

// argumentOf returns what a matcher such as {gt: 5} is given, or nil if the node is none of those matchers.
func argumentOf(node *yaml.Node, matchers ...string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode || len(node.Content) != 2 {
		return nil
	}
	if !slices.Contains(matchers, node.Content[0].Value) {
		return nil
	}
	return follow(node.Content[1])
}

// bound takes an attribute only if it is that matcher, with a whole number.
func (e *entry) bound(name, matcher string) (number uint32, ok bool) {
	argument := argumentOf(e.attributes[name], matcher)
	if argument == nil || argument.ShortTag() != "!!int" || argument.Decode(&number) != nil {
		return 0, false
	}
	e.take(name)
	return number, true
}

// assertion is like flag, for an attribute that goss compares with what it finds.
func (e *entry) assertion(name string) string {
	node := e.attributes[name]
	flag := e.flag(name)
	if flag != "" && node.ShortTag() == "!!str" && node.Value != flag {
		e.differs(neverPasses("takes only true and false there"))
	}
	return flag
}

// flag is "true", "false", or empty.
func (e *entry) flag(name string) string {
	switch text := strings.ToLower(e.text(name)); text {
	case "true", "yes", "on":
		return "true"
	case "false", "no", "off":
		return "false"
	case "":
	default:
		e.note("its %s is neither true nor false", name)
	}
	return ""
}

// items returns the plain items of a list, which may be given to one of the matchers.
func (e *entry) items(name string, matchers ...string) []*yaml.Node {
	node := e.take(name)
	if node == nil {
		return nil
	}
	node = cmp.Or(argumentOf(node, matchers...), node)
	var items []*yaml.Node
	for _, item := range node.Content {
		if item = follow(item); node.Kind == yaml.SequenceNode && item.Kind == yaml.ScalarNode {
			items = append(items, item)
		}
	}
	if node.Kind != yaml.SequenceNode || len(items) < len(node.Content) {
		e.note("its %s is not a list of plain values", name)
	}
	return items
}

// list returns the values that must all be among those that goss finds.
func (e *entry) list(name string) (values []string) {
	if one := argumentOf(e.attributes[name], "contain-element"); one != nil && one.Kind == yaml.ScalarNode {
		e.take(name)
		return []string{one.Value}
	}
	for _, item := range e.items(name, "contain-elements") {
		values = append(values, item.Value)
	}
	return values
}

// copyText adds an attribute to a draft under our key for it.
func (e *entry) copyText(draft declared.Draft, name, key string) declared.Draft {
	return withText(draft, key, e.text(name))
}

func withText(draft declared.Draft, key, text string) declared.Draft {
	if text == "" {
		return draft
	}
	return draft.WithText(key, text)
}

func withList(draft declared.Draft, key string, items []string) declared.Draft {
	if len(items) == 0 {
		return draft
	}
	return draft.With(key, tomlfile.List(items))
}

// start begins a draft from the attribute that says whether the subject is there.
// Of a subject that must be absent, goss asks nothing more.
func (e *entry) start(subject, value string, names ...string) (draft declared.Draft, isThere bool) {
	draft = draft.WithText(subject, value)
	for _, name := range names {
		switch e.assertion(name) {
		case "true":
			return draft, true
		case "false":
			clear(e.attributes)
			return draft.With("absent", "true"), false
		}
	}
	e.refuse("it has no plain %s: true or false", names[0])
	return draft, false
}

// timeout is empty if the test has goss's usual one, for which ours stands in.
func (e *entry) timeout(usual int) string {
	milliseconds, _ := strconv.Atoi(e.text("timeout"))
	if milliseconds <= 0 || milliseconds == usual {
		return ""
	}
	seconds := (min(milliseconds, 60_000) + 999) / 1000
	if seconds*1000 != milliseconds {
		e.differs(roundsTimeout)
	}
	return units.Duration(time.Duration(seconds) * time.Second).String()
}

// refuseIfSet is for the attributes that change what is asked, so that the rest would test something else.
func (e *entry) refuseIfSet(names ...string) {
	for _, name := range names {
		if e.take(name) != nil {
			e.refuse("our check has nothing like its %s", name)
		}
	}
}

// leftOut describes the parts of a test that its check lacks.
func (e *entry) leftOut() []string {
	notes := e.notes
	for _, name := range e.names {
		if e.take(name) != nil {
			notes = append(notes, fmt.Sprintf("our check has nothing like its %.40s", name))
		}
	}
	return notes
}
