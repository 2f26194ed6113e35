package ansible

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/text/secretname"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
)

type variables map[string]value

type value struct {
	text   string
	opaque string // why there is no text, as in "is a list"
	place  textfile.Place
}

func (v variables) set(name string, to value) error {
	// Ansible would pass over ANSIBLE_HOST, and connect to another machine than was meant.
	lower := strings.ToLower(name)
	if rest, ours := strings.CutPrefix(lower, "ansible_"); ours && lower != name &&
		slices.Contains([]string{"host", "port", "user", "private_key_file", "connection", "common_args"}, strings.TrimPrefix(rest, "ssh_")) {
		return to.place.Errorf("Ansible ignores %s; write it in lower case", name)
	}
	if secretname.Matches(name) {
		to.text, to.opaque = "", "is a secret"
	}
	v[name] = to
	return nil
}

// lookup follows Ansible's precedence: the host beats its groups, a file in
// group_vars beats the inventory, and a child beats its parent.
func (h *Host) lookup(name string) (value, bool) {
	for _, vars := range []variables{h.beside, h.inline} {
		if v, set := vars[name]; set {
			return v, true
		}
	}
	for _, g := range slices.Backward(h.memberOf) {
		if v, set := g.beside[name]; set {
			return v, true
		}
	}
	for _, g := range slices.Backward(h.memberOf) {
		if v, set := g.inline[name]; set {
			return v, true
		}
	}
	return value{}, false
}

// Has reports whether any of the variables is set for the host.
func (h *Host) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, set := h.lookup(name)
		return set
	})
}

// Variable returns the first of the variables that is set, or "". A plain
// {{ name }} in it is filled in; any other template is an error.
func (h *Host) Variable(names ...string) (string, error) {
	for _, name := range names {
		if v, set := h.lookup(name); set {
			budget := 32
			text, why := h.fill(v, &budget)
			if why != "" {
				return "", fmt.Errorf("%s (%s) %s", name, v.place, why)
			}
			return text, nil
		}
	}
	return "", nil
}

func (h *Host) fill(v value, budget *int) (text, why string) {
	const needsAnsible = "is a template that only Ansible can fill in"
	if v.opaque != "" {
		return "", v.opaque
	}
	if len(v.text) > 4096 {
		return "", "is longer than 4096 bytes"
	}
	if strings.Contains(v.text, "{%") {
		return "", needsAnsible
	}
	for rest := v.text; ; {
		before, after, templated := strings.Cut(rest, "{{")
		if text += before; !templated {
			return text, ""
		}
		name, after, closed := strings.Cut(after, "}}")
		name, rest = strings.TrimSpace(name), after
		inner, set := h.lookup(name)
		if name == "inventory_hostname" {
			inner, set = value{text: h.Name}, true
		}
		if *budget--; !closed || !set || *budget < 0 {
			return "", needsAnsible
		}
		filled, why := h.fill(inner, budget)
		if why != "" {
			return "", why
		}
		text += filled
	}
}
