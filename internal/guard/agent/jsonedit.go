package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// These functions splice a JSON file's text, so that its comments and its layout stay.

// A node is a value of a JSON file, which may have comments.
type node struct {
	*hujson.Value
	// start is where it begins, or its name does.
	start int
	name  string
}

func (f settingsFile) parseJSON() (node, error) {
	root, err := hujson.Parse([]byte(f.text + "\n")) // a last comment needs its line break
	if err != nil {
		var line, column int
		fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
		cause := strings.SplitN(err.Error(), ": ", 3)
		// A bad literal is quoted whole, and may be a secret.
		why, _, _ := strings.Cut(cause[len(cause)-1], "literal:")
		return node{}, f.errorAt(line, "it is not valid JSON: %s", strings.TrimSpace(why))
	}
	if root.Value.Kind() != '{' {
		return node{}, f.errorAt(1, "it is not a JSON object")
	}
	return node{Value: &root}, nil
}

func (n node) children() []node {
	var all []node
	switch container := n.Value.Value.(type) {
	case *hujson.Object:
		for i := range container.Members {
			member := &container.Members[i]
			all = append(all, node{&member.Value, member.Name.StartOffset, member.Name.Value.(hujson.Literal).String()})
		}
	case *hujson.Array:
		for i := range container.Elements {
			all = append(all, node{Value: &container.Elements[i], start: container.Elements[i].StartOffset})
		}
	}
	return all
}

// index finds a member. Of two with one name, agents take the last.
func (n node) index(name string) int {
	found := -1
	for i, child := range n.children() {
		if child.name == name {
			found = i
		}
	}
	return found
}

// find follows a path of names from the top. Its node has a nil Value if there is none.
func (f settingsFile) find(path ...string) (node, error) {
	at, err := f.parseJSON()
	if err != nil && f.isBlank() {
		return node{}, nil
	}
	for _, name := range path {
		if err != nil {
			break
		}
		if at.Value.Value.Kind() == 'n' {
			return node{}, nil
		}
		if at.Value.Value.Kind() != '{' {
			return node{}, f.errorAt(f.lineOf(at), "%q must be an object", at.name)
		}
		i := at.index(name)
		if i < 0 {
			return node{}, nil
		}
		at = at.children()[i]
	}
	return at, err
}

// isBlank is true of a file that has only white space and comments.
func (f settingsFile) isBlank() bool {
	root, err := hujson.Parse([]byte(f.text + "\n{}"))
	return err == nil && root.StartOffset > len(f.text)
}

func (f settingsFile) lineOf(n node) int { return strings.Count(f.text[:n.StartOffset], "\n") + 1 }

// plain is the value as compact JSON, without comments.
func (n node) plain() []byte {
	clone := n.Clone()
	clone.Minimize()
	return clone.Pack()
}

func encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}

func (f settingsFile) indentAt(offset int) string {
	line := f.text[strings.LastIndexByte(f.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (f settingsFile) layOut(value json.RawMessage, margin string) string {
	step := "  "
	if strings.Contains(f.original, "\n\t") {
		step = "\t"
	}
	var out bytes.Buffer
	json.Indent(&out, value, margin, step)
	return f.withEndings(out.String())
}

func (f *settingsFile) splice(start, end int, text string) {
	f.text = f.text[:start] + text + f.text[end:]
}

func (f *settingsFile) replace(n node, value json.RawMessage) {
	f.splice(n.StartOffset, n.EndOffset, f.layOut(value, f.indentAt(n.start)))
}

// insert puts a member first in an object, or an element last in an array, where order counts. An element has no name.
func (f *settingsFile) insert(container node, name string, value json.RawMessage) {
	children, outer := container.children(), f.indentAt(container.StartOffset)
	margin := outer + "  "
	if len(children) > 0 {
		margin = cmp.Or(f.indentAt(children[0].start), margin)
	}
	text := f.withEndings("\n") + margin
	if name != "" {
		text += string(encode(name)) + ": "
	}
	text += f.layOut(value, margin)
	opening := container.StartOffset + 1
	switch {
	case len(children) == 0 && container.EndOffset == opening+1:
		f.splice(opening, opening, text+f.withEndings("\n")+outer)
	case len(children) == 0:
		f.splice(opening, opening, text)
	case name != "":
		f.splice(opening, opening, text+",")
	default:
		end := children[len(children)-1].EndOffset
		f.splice(end, end, ","+text)
	}
}

// remove takes a child out with one comma and the blanks before it, and so undoes insert.
func (f *settingsFile) remove(container node, i int) {
	children := container.children()
	comma := func(n node) int { return n.EndOffset + len(n.AfterExtra) }
	gone := children[i]
	start := len(strings.TrimRight(f.text[:gone.start], " \t\r\n"))
	before := container.StartOffset
	if i > 0 {
		before = comma(children[i-1])
	}
	if start != before+1 {
		start = gone.start // A comment stands between, and keeps its line break.
	}
	switch {
	case f.text[comma(gone)] == ',' && (i == 0 || i < len(children)-1):
		f.splice(comma(gone), comma(gone)+1, "")
		f.splice(start, gone.EndOffset, "")
	case i > 0:
		f.splice(start, gone.EndOffset, "")
		f.splice(comma(children[i-1]), comma(children[i-1])+1, "")
	case start == container.StartOffset+1 && strings.TrimSpace(f.text[gone.EndOffset:container.EndOffset-1]) == "":
		f.splice(start, container.EndOffset-1, "")
	default:
		f.splice(start, gone.EndOffset, "")
	}
}
