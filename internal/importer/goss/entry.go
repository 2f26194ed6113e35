package goss

import (
	"cmp"
	"fmt"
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
	names      []string
	attributes map[string]*yaml.Node
	notes      []string
	refusal    string // why the whole test is left out
	listening  func(key string) bool
}

func newEntry(t test, listening func(key string) bool) *entry {
	e := &entry{attributes: map[string]*yaml.Node{}, listening: listening}
	for name, value := range pairs(t.node) {
		e.names = append(e.names, name.Value)
		e.attributes[name.Value] = value
	}
	return e
}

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
	node := e.take(name)
	if node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		e.note("its %s is a matcher", name)
	}
	return node.Value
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

// list returns the plain items of a list.
func (e *entry) list(name string) []string {
	node := e.take(name)
	if node == nil {
		return nil
	}
	var items []string
	for _, item := range node.Content {
		if item = follow(item); node.Kind == yaml.SequenceNode && item.Kind == yaml.ScalarNode {
			items = append(items, item.Value)
		}
	}
	if node.Kind != yaml.SequenceNode || len(items) < len(node.Content) {
		e.note("its %s is not a list of plain values", name)
	}
	return items
}

// copyText adds an attribute to a draft under our key for it.
func (e *entry) copyText(draft declared.Draft, name, key string) declared.Draft {
	if text := e.text(name); text != "" {
		return draft.WithText(key, text)
	}
	return draft
}

func withList(draft declared.Draft, key string, items []string) declared.Draft {
	if len(items) == 0 {
		return draft
	}
	return draft.With(key, tomlfile.List(items))
}

// start begins a draft from the attribute that says whether the subject is there.
func (e *entry) start(subject, value string, names ...string) (draft declared.Draft, isThere bool) {
	draft = draft.WithText(subject, value)
	for _, name := range names {
		switch e.flag(name) {
		case "true":
			return draft, true
		case "false":
			return draft.With("absent", "true"), false
		}
	}
	e.refuse("it has no plain %s: true or false", names[0])
	return draft, false
}

func (e *entry) copyTimeout(draft declared.Draft) declared.Draft {
	if milliseconds, _ := strconv.Atoi(e.text("timeout")); milliseconds > 5000 {
		return draft.WithText("timeout",
			units.Duration(min(time.Duration(milliseconds)*time.Millisecond, time.Minute)).String())
	}
	return draft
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
