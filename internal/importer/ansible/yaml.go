package ansible

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

// A document is one YAML file. It is walked as nodes, which keeps the order of
// keys and their lines, and lets tags such as !vault pass unread.
type document struct {
	*Inventory
	path string
}

// A pair is one entry of a mapping.
type pair struct {
	key   string
	place textfile.Place
	value *yaml.Node
}

// decode returns nil for a file that holds nothing.
func (d document) decode(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, d.syntaxError(err)
		case len(next.Content) == 0 || isNull(next.Content[0]):
		case root != nil:
			return nil, d.place(&next).Errorf("a second YAML document starts here, but Ansible reads files of one")
		default:
			root = next.Content[0]
		}
	}
}

func (d document) syntaxError(err error) error {
	place, cause := textfile.Place{Path: d.path}, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(cause, "line %d:", &place.Line); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	switch {
	case strings.Contains(cause, "unknown anchor"):
		// The library quotes the name, which is a password when that starts with *.
		cause = "a value that starts with * names no anchor; put it in quotes"
	case strings.Contains(cause, "cannot start any token"):
		cause += "; indent with spaces, not tabs, and put quotes around a value that starts with @ or %"
	}
	return place.Errorf("not valid YAML: %s", cause)
}

func (d document) place(node *yaml.Node) textfile.Place {
	return textfile.Place{Path: d.path, Line: node.Line}
}

func isNull(node *yaml.Node) bool {
	return node == nil || (node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null")
}

func follow(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// pairs lists a mapping, with << merged in. As in Ansible, a repeated key keeps its last value.
func (d document) pairs(node *yaml.Node, what string, depth int) ([]pair, error) {
	if node = follow(node); isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, d.place(node).Errorf("%s must be a mapping of `name:` lines, not a list or a plain value", what)
	}
	if depth > maxNesting {
		return nil, d.place(node).Errorf("groups or aliases are nested deeper than the limit of %d", maxNesting)
	}
	var merged, written []pair
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, content := follow(node.Content[i]), follow(node.Content[i+1])
		if key.Kind != yaml.ScalarNode {
			return nil, d.place(key).Errorf("a key must be plain text; put quotes around one that starts with [ or {")
		}
		if key.ShortTag() != "!!merge" {
			if earlier, repeated := lines[key.Value]; repeated {
				d.Notes = append(d.Notes,
					fmt.Sprintf("%s: %q is given again, so line %d is passed over", d.place(key), key.Value, earlier))
			}
			lines[key.Value] = key.Line
			written = append(written, pair{key.Value, d.place(key), content})
			continue
		}
		sources := []*yaml.Node{content}
		if content.Kind == yaml.SequenceNode {
			sources = content.Content
		}
		for j := range sources {
			more, err := d.pairs(sources[len(sources)-1-j], "what << merges", depth+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	var unique []pair
	position := map[string]int{}
	for _, entry := range append(merged, written...) {
		if at, seen := position[entry.key]; seen {
			unique[at] = entry
		} else {
			position[entry.key], unique = len(unique), append(unique, entry)
		}
	}
	return unique, d.spend(1+len(merged)+len(written), d.place(node))
}

func (d document) readInventory(text string) error {
	// YAML takes a non-breaking space for a letter, so one in the layout silently changes the structure.
	if at := regexp.MustCompile(`(?m)^ *([\w.-]+:)?\x{A0}`).FindStringIndex(text); at != nil {
		place := textfile.Place{Path: d.path, Line: 1 + strings.Count(text[:at[0]], "\n")}
		return place.Errorf("this line has a non-breaking space where a plain one belongs; type it again")
	}
	root, err := d.decode(text)
	if err != nil {
		return err
	}
	groups, err := d.pairs(root, "an inventory", 0)
	if err != nil {
		return err
	}
	for _, entry := range groups {
		if (entry.key == "plugin" && entry.value.Kind == yaml.ScalarNode) || entry.key == "_meta" {
			return dynamic(d.path)
		}
	}
	for _, entry := range groups {
		if _, err := d.readGroup(entry, 0); err != nil {
			return err
		}
	}
	return nil
}

func (d document) readGroup(entry pair, depth int) (*group, error) {
	g := d.group(entry.key, entry.place)
	g.declared = true
	parts, err := d.pairs(entry.value, "a group", depth)
	for i := 0; err == nil && i < len(parts); i++ {
		switch part := parts[i]; part.key {
		case "vars":
			err = d.readVariables(part.value, g.inline)
		case "hosts", "children":
			err = d.readMembers(g, part, depth)
		default:
			err = part.place.Errorf(
				"a group holds only hosts, children and vars, not %q; check the spelling and the indentation", part.key)
		}
	}
	return g, err
}

func (d document) readMembers(g *group, part pair, depth int) error {
	members := []pair{{key: part.value.Value, place: part.place}} // `hosts: web` is allowed
	if part.value.Kind != yaml.ScalarNode || isNull(part.value) {
		var err error
		if members, err = d.pairs(part.value, part.key, depth); err != nil {
			return err
		}
	}
	for _, member := range members {
		if part.key == "children" {
			child, err := d.readGroup(member, depth+1)
			if err != nil {
				return err
			}
			child.parents = append(child.parents, g)
			continue
		}
		vars := variables{}
		if err := d.readVariables(member.value, vars); err != nil {
			return err
		}
		if err := d.addHosts(member.key, g, vars, member.place); err != nil {
			return err
		}
	}
	return nil
}

func (d document) readVariables(node *yaml.Node, into variables) error {
	entries, err := d.pairs(node, "variables", 0)
	for i := 0; err == nil && i < len(entries); i++ {
		err = into.set(entries[i].key, valueOf(entries[i].value, entries[i].place))
	}
	return err
}

func valueOf(node *yaml.Node, place textfile.Place) value {
	switch node = follow(node); {
	case node.Tag == "!vault":
		return value{opaque: "is encrypted with ansible-vault", place: place}
	case node.Kind != yaml.ScalarNode:
		return value{opaque: "is a list or a mapping", place: place, node: node}
	case isNull(node):
		return value{place: place}
	}
	return value{text: strings.TrimSpace(node.Value), place: place}
}
