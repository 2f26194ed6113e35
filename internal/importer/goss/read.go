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
	"github.com/spark-remote/spark-remote/report"
)

const (
	maxBytes = 4 << 20
	maxDepth = 50 // as in goss
	maxFiles = 1000

	needsRender = "none is ever evaluated; import the output of goss render"
)

// A test is one entry below a type, such as /etc/passwd below file.
type test struct {
	kind, key string
	place     textfile.Place
	node      *yaml.Node
	templated bool
}

func (t test) String() string { return fmt.Sprintf("%s %q (%s)", t.kind, t.key, t.place) }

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
	masked, templated := maskTemplates(text)
	includes, err := c.readTests(path, masked, templated)
	if err != nil && masked != text {
		next := fault.OnClient("goss --gossfile %s render", fault.Tilde(path))
		return fault.New(report.ConfigInvalid, next, "%v. It is a template, and %s", err, needsRender)
	}
	if err != nil {
		return err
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

// readTests adds the tests of one file, and returns its includes.
func (c *converter) readTests(path, text string, templated func(line int) bool) (includes []test, err error) {
	kinds, err := decode(path, text)
	if err != nil {
		return nil, err
	}
	seen := map[*yaml.Node]bool{}
	for name, entries := range pairs(kinds) {
		place := textfile.Place{Path: path, Line: name.Line}
		if _, known := rules()[name.Value]; !known {
			meant, _ := nearest.To(name.Value, slices.Sorted(maps.Keys(rules())))
			return nil, place.Errorf("%.40q is no type of goss; the nearest is %q", name.Value, meant)
		}
		if entries.Kind != yaml.MappingNode && entries.ShortTag() != "!!null" {
			return nil, place.Errorf("%s must hold a mapping of tests, each below its name", name.Value)
		}
		for key, node := range pairs(entries) {
			t := test{kind: name.Value, key: key.Value, place: textfile.Place{Path: path, Line: key.Line}, node: node}
			t.templated = templated(key.Line) || isTemplated(node, templated, seen)
			if t.kind == "gossfile" {
				includes = append(includes, t)
			} else {
				c.add(t)
			}
		}
	}
	return includes, nil
}

func decode(path, text string) (*yaml.Node, error) {
	whole := textfile.Place{Path: path}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root, second yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return &root, nil
	} else if err != nil {
		why := strings.TrimPrefix(err.Error(), "yaml: ") + likelyCause(text)
		return nil, whole.Errorf("not valid YAML or JSON: %s", why)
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

// likelyCause names what comes along when a gossfile is pasted, since the parser's words do not.
func likelyCause(text string) string {
	switch {
	case strings.HasPrefix(text, "```"):
		return "; remove the ``` lines of Markdown"
	case strings.Contains(text, "\u00a0"):
		return "; it holds a no-break space, where YAML may want a plain one"
	case strings.Contains(text, "\n\t"):
		return "; indent with spaces, and not with tabs"
	}
	return ""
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
	if t.templated {
		c.leaveOut(t, "its tests were not read: a template touches it, and %s", needsRender)
		return nil
	}
	if e.flag("skip") == "true" {
		c.leaveOut(t, "it is marked skip")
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

// pairs yields a mapping's keys and values, with aliases followed and "<<" merged. Any other node has none.
func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		givenBy := map[string]*yaml.Node{}
		for _, source := range withMerged(nil, mapping) {
			for pair := range slices.Chunk(source.Content, 2) {
				key := follow(pair[0])
				givenBy[key.Value] = cmp.Or(givenBy[key.Value], source)
				if key.ShortTag() != "!!merge" && givenBy[key.Value] == source && !yield(key, follow(pair[1])) {
					return
				}
			}
		}
	}
}

// withMerged appends a mapping and then those that it merges, each once. An earlier one's key wins.
func withMerged(all []*yaml.Node, mapping *yaml.Node) []*yaml.Node {
	if mapping.Kind != yaml.MappingNode || slices.Contains(all, mapping) {
		return all
	}
	all = append(all, mapping)
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].ShortTag() != "!!merge" {
			continue
		}
		sources := []*yaml.Node{follow(pair[1])}
		if sources[0].Kind == yaml.SequenceNode {
			sources = sources[0].Content
		}
		for _, source := range sources {
			all = withMerged(all, follow(source))
		}
	}
	return all
}

func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
