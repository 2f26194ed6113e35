package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/redact"
)

// This file fills in the small part of Jinja that inventories use for a login:
// variables with .key and [key], quoted text, numbers, ~ and a few filters.

const (
	maxTemplateSteps  = 200
	maxTemplateLength = 4096
)

var (
	errNeedsAnsible = errors.New("is a template that only Ansible can fill in")
	tokenPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w+|'[^'\\]*'|"[^"\\]*"|\S`) })
)

// A template fills in values for one host.
type template struct {
	host   *Host
	budget *int // steps left, shared with nested templates so that a loop ends
	tokens []string
	err    error
}

// A term is the result of an expression: text, something to look into, or undefined.
type term struct {
	text      string
	member    func(key string) term // nil for text
	undefined bool
}

var undefined = term{undefined: true}

func (t *template) fail(err error) term {
	t.err = cmp.Or(t.err, err)
	return undefined
}

// text returns a value with each {{ expression }} filled in.
func (t *template) text(v value) (string, error) {
	switch {
	case v.opaque != "":
		return "", errors.New(v.opaque)
	case strings.Contains(v.text, "{%"):
		return "", errNeedsAnsible
	}
	text := ""
	for rest := v.text; rest != ""; {
		before, after, templated := strings.Cut(rest, "{{")
		text += before
		if !templated {
			break
		}
		source, after, closed := strings.Cut(after, "}}")
		inner := &template{host: t.host, budget: t.budget, tokens: tokenPattern().FindAllString(source, -1)}
		text += inner.plain(inner.expression())
		if inner.err != nil || !closed || len(inner.tokens) > 0 {
			return "", cmp.Or(inner.err, errNeedsAnsible)
		}
		rest = after
	}
	if len(text) > maxTemplateLength {
		return "", fmt.Errorf("is longer than %d bytes", maxTemplateLength)
	}
	return text, nil
}

// plain returns a term's text, and fails if it has none.
func (t *template) plain(result term) string {
	if result.undefined || result.member != nil {
		t.fail(errNeedsAnsible)
	}
	return result.text
}

func (t *template) next() string {
	*t.budget--
	if len(t.tokens) == 0 || *t.budget < 0 || t.err != nil {
		t.fail(errNeedsAnsible)
		return ""
	}
	token := t.tokens[0]
	t.tokens = t.tokens[1:]
	return token
}

// accept consumes the next token if it is the given one.
func (t *template) accept(token string) bool {
	return t.err == nil && len(t.tokens) > 0 && t.tokens[0] == token && t.next() == token
}

func (t *template) expect(token string) {
	if !t.accept(token) {
		t.fail(errNeedsAnsible)
	}
}

func (t *template) expression() term {
	result := t.filtered()
	for t.accept("~") {
		result = term{text: t.plain(result) + t.plain(t.filtered())}
	}
	return result
}

func (t *template) filtered() term {
	result := t.primary()
	for {
		switch {
		case t.accept("."):
			result = t.memberOf(result, t.next())
		case t.accept("["):
			result = t.memberOf(result, t.plain(t.expression()))
			t.expect("]")
		case t.accept("|"):
			result = t.filter(t.next(), result, t.arguments())
		default:
			return result
		}
	}
}

func (t *template) primary() term {
	switch token := t.next(); {
	case token == "":
		return undefined
	case token == "(":
		defer t.expect(")")
		return t.expression()
	case len(token) > 1 && (token[0] == '"' || token[0] == '\''):
		return term{text: token[1 : len(token)-1]}
	case strings.Trim(token, "0123456789") == "", strings.EqualFold(token, "true"), strings.EqualFold(token, "false"):
		return term{text: strings.ToLower(token)}
	case token == "lookup":
		return t.environment(t.arguments())
	default:
		return t.variable(t.host, token)
	}
}

func (t *template) arguments() []term {
	if !t.accept("(") {
		return nil
	}
	var arguments []term
	for t.err == nil && !t.accept(")") {
		arguments = append(arguments, t.expression())
		t.accept(",")
	}
	return arguments
}

func (t *template) memberOf(owner term, key string) term {
	switch {
	case secretname.Matches(key):
		return t.fail(errors.New("is a secret"))
	case owner.undefined:
		return undefined
	case owner.member == nil:
		return t.fail(errNeedsAnsible)
	}
	return owner.member(key)
}

func (t *template) filter(name string, input term, arguments []term) term {
	switch {
	case (name == "default" || name == "d") && len(arguments) > 0:
		alsoIfEmpty := len(arguments) > 1 && arguments[1].text == "true"
		if input.undefined || (alsoIfEmpty && input.text == "" && input.member == nil) {
			return arguments[0]
		}
		return input
	case name == "first" && len(arguments) == 0:
		return t.memberOf(input, "0")
	case name == "replace" && len(arguments) == 2:
		text := strings.ReplaceAll(t.plain(input), t.plain(arguments[0]), t.plain(arguments[1]))
		if len(text) > maxTemplateLength {
			return t.fail(errNeedsAnsible)
		}
		return term{text: text}
	case len(arguments) > 0:
	case name == "lower":
		return term{text: strings.ToLower(t.plain(input))}
	case name == "trim":
		return term{text: strings.TrimSpace(t.plain(input))}
	case name == "int", name == "string", name == "expanduser":
		// A later step reads the number, or the ~.
		return term{text: t.plain(input)}
	}
	return t.fail(errNeedsAnsible)
}

// environment is lookup('env', NAME). No other lookup is ever made, since those read files and run programs.
func (t *template) environment(arguments []term) term {
	if len(arguments) != 2 || strings.TrimPrefix(arguments[0].text, "ansible.builtin.") != "env" {
		return t.fail(errNeedsAnsible)
	}
	name := t.plain(arguments[1])
	if text := os.Getenv(name); !secretname.Matches(name) && redact.String(text) == text {
		return term{text: text}
	}
	return t.fail(errors.New("is a secret"))
}

// variable also knows the names that Ansible itself defines.
func (t *template) variable(host *Host, name string) term {
	inv := host.inventory
	switch name {
	case "inventory_hostname":
		return term{text: host.Name}
	case "inventory_hostname_short":
		short, _, _ := strings.Cut(host.Name, ".")
		return term{text: short}
	case "inventory_file":
		return term{text: host.Place.Path}
	case "inventory_dir":
		return term{text: filepath.Dir(host.Place.Path)}
	case "playbook_dir":
		return term{text: inv.project.playbookDir}
	case "hostvars":
		return term{member: func(name string) term { return t.variablesOf(inv.hosts[name]) }}
	case "groups":
		return term{member: t.hostsOf}
	}
	v, set := host.lookup(name)
	if !set && inv.hasVault {
		// The variable may be in the vault, so a default would be a guess.
		return t.fail(errors.New("needs a variable that may be encrypted with ansible-vault"))
	}
	if !set {
		return undefined
	}
	return t.termOf(host, v)
}

func (t *template) variablesOf(host *Host) term {
	if host == nil {
		return undefined
	}
	return term{member: func(name string) term { return t.variable(host, name) }}
}

func (t *template) termOf(host *Host, v value) term {
	if v.node != nil {
		return term{member: func(key string) term {
			if inner := child(v.node, key); inner != nil {
				return t.termOf(host, valueOf(inner, v.place))
			}
			return undefined
		}}
	}
	text, err := (&template{host: host, budget: t.budget}).text(v)
	if err != nil {
		return t.fail(err)
	}
	return term{text: text}
}

// child returns a list's item or a mapping's value, or nil.
func child(node *yaml.Node, key string) *yaml.Node {
	for i, item := range slices.Backward(node.Content) {
		if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
			return item
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && item.Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

// hostsOf is groups[NAME]: the names of a group's hosts, by their position.
func (t *template) hostsOf(name string) term {
	g := t.host.inventory.groups[name]
	if g == nil {
		return undefined
	}
	return term{member: func(position string) term {
		at, err := strconv.Atoi(position)
		if err != nil || at < 0 || at >= len(g.hosts) {
			// The group's children may have more hosts, so a default would be a guess.
			return t.fail(errNeedsAnsible)
		}
		return term{text: g.hosts[at].Name}
	}}
}
