// Package goss converts a gossfile into a profile.
//
// It never evaluates a template, because one may read a file or the environment. A test that a
// template touches is left out. So is all else that has no equal among our checks, and each is named.
package goss

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/declared"
)

const (
	maxBytes = 4 << 20
	maxDepth = 50 // as in goss
	maxFiles = 1000
)

// A Profile is the result of a conversion.
type Profile struct {
	Text    string
	Checks  int
	LeftOut []string
}

// A test is one entry below a type, such as /etc/passwd below file.
type test struct {
	kind, key string
	place     textfile.Place
	node      *yaml.Node
	templated bool
}

func (t test) String() string { return fmt.Sprintf("%s %q (%s)", t.kind, t.key, t.place) }

type converter struct {
	tests   []test
	places  map[[2]string]int // of each kind and key in tests
	leftOut []string
	files   int
}

func (c *converter) leaveOut(t test, format string, args ...any) {
	c.leftOut = append(c.leftOut, t.String()+": "+fmt.Sprintf(format, args...))
}

// Convert reads a gossfile and those that it includes. Its error is a *report.Error.
func Convert(path string) (Profile, error) {
	c := &converter{places: map[[2]string]int{}}
	if err := c.readFile(path, 0); err != nil {
		return Profile{}, err
	}
	profile := Profile{Text: "# Converted from a gossfile.\nversion = 1\n"}
	drafts := map[string]declared.Draft{} // by id
	for _, t := range c.tests {
		draft, id, ok := c.convert(t)
		if !ok || drafts[id].String() == draft.String() {
			continue
		}
		// goss can test one thing twice, and keeps tcp apart from tcp6.
		if _, taken := drafts[id]; taken {
			draft = draft.WithText("name", t.kind+" "+t.key)
			if id, ok = c.validate(t, draft); !ok {
				continue
			}
		}
		drafts[id] = draft
		profile.Text += "\n" + draft.String()
		profile.Checks++
	}
	profile.LeftOut = c.leftOut
	if profile.Checks == 0 {
		err := fault.From(textfile.Place{Path: path}.Errorf(
			"it has no test that can be carried over, so no profile was written"))
		err.Details = c.leftOut
		return Profile{}, err
	}
	return profile, nil
}

func (c *converter) convert(t test) (draft declared.Draft, id string, ok bool) {
	rule := rules()[t.kind]
	e := newEntry(t, c.listening)
	switch {
	case rule.convert == nil:
		c.leaveOut(t, "%s", rule.refusal)
	case t.templated:
		c.leaveOut(t, "a template touches it, and none is ever evaluated; import the output of goss render")
	case e.flag("skip") == "true":
		c.leaveOut(t, "it is marked skip")
	default:
		e.text("title")
		e.take("meta")
		draft = rule.convert(e, cmp.Or(e.text(rule.name), t.key))
		if e.refusal != "" {
			c.leaveOut(t, "%s", e.refusal)
			return draft, "", false
		}
		if id, ok = c.validate(t, draft); ok {
			for _, part := range e.leftOut() {
				c.leaveOut(t, "%s", part)
			}
		}
	}
	return draft, id, ok
}

func (c *converter) validate(t test, draft declared.Draft) (id string, ok bool) {
	id, err := draft.Validate()
	if err != nil {
		c.leaveOut(t, "%v", err)
	}
	return id, err == nil
}

// listening reports whether a test of the file wants a listener on a port.
func (c *converter) listening(key string) bool {
	at, found := c.places[[2]string{"port", key}]
	return found && newEntry(c.tests[at], nil).flag("listening") == "true"
}

func (c *converter) readFile(path string, depth int) error {
	whole := textfile.Place{Path: path}
	c.files++
	if depth == maxDepth || c.files > maxFiles {
		return whole.Errorf("its includes make a loop, or pass the limit of %d levels or %d files", maxDepth, maxFiles)
	}
	text, err := textfile.Load(path, maxBytes)
	if err != nil {
		return err
	}
	text, templated := maskTemplates(text)
	kinds, err := decode(path, text)
	if err != nil {
		return err
	}
	var includes []test
	for name, entries := range pairs(kinds) {
		place := textfile.Place{Path: path, Line: name.Line}
		if _, known := rules()[name.Value]; !known {
			meant, _ := nearest.To(name.Value, slices.Sorted(maps.Keys(rules())))
			return place.Errorf("%.40q is no type of goss; the nearest is %q", name.Value, meant)
		}
		if entries.Kind != yaml.MappingNode && entries.ShortTag() != "!!null" {
			return place.Errorf("%s must hold a mapping of tests, each below its name", name.Value)
		}
		for key, node := range pairs(entries) {
			t := test{kind: name.Value, key: key.Value, place: textfile.Place{Path: path, Line: key.Line}, node: node}
			t.templated = templated(key.Line) || isTemplated(node, templated, 0)
			if t.kind == "gossfile" {
				includes = append(includes, t)
			} else {
				c.add(t)
			}
		}
	}
	// As in goss, an included file wins.
	slices.SortFunc(includes, func(a, b test) int { return strings.Compare(a.key, b.key) })
	for _, include := range includes {
		if err := c.include(include, depth); err != nil {
			return err
		}
	}
	return nil
}

func decode(path, text string) (*yaml.Node, error) {
	whole := textfile.Place{Path: path}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root, second yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return &root, nil
	} else if err != nil {
		return nil, whole.Errorf("not valid YAML or JSON: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) &&
		(err != nil || second.Content[0].ShortTag() != "!!null") {
		return nil, whole.Errorf("it holds a second YAML document, which goss would pass over; join the two")
	}
	if top := root.Content[0]; top.Kind == yaml.MappingNode || top.ShortTag() == "!!null" {
		return top, nil
	}
	return nil, whole.Errorf("a gossfile is a mapping of types, such as file: and port:")
}

func (c *converter) add(t test) {
	key := [2]string{t.kind, t.key}
	if at, repeated := c.places[key]; repeated && !t.templated {
		c.leaveOut(c.tests[at], "%s gives it again", t.place)
		c.tests[at] = t
		return
	}
	c.places[key] = len(c.tests)
	c.tests = append(c.tests, t)
}

func (c *converter) include(t test, depth int) error {
	e := newEntry(t, nil)
	if t.templated || e.flag("skip") == "true" {
		c.leaveOut(t, "it is skipped, or a template touches it; its tests were not read")
		return nil
	}
	pattern := cmp.Or(e.text("file"), t.key)
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(filepath.Dir(t.place.Path), pattern)
	}
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		return t.place.Errorf("no file fits the include %q", t.key)
	}
	for _, path := range paths {
		if err := c.readFile(path, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// pairs yields a mapping's keys and values, with aliases followed. Any other node has none.
func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
			if !yield(follow(mapping.Content[i]), follow(mapping.Content[i+1])) {
				return
			}
		}
	}
}

func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
