package ansible

import (
	"go.yaml.in/yaml/v3"

	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

type variables map[string]value

type value struct {
	text   string
	opaque string // why there is no text, as in "is a list"
	place  textfile.Place
	node   *yaml.Node // a list or a mapping, for a template to look into
}

func (v variables) set(name string, to value) error {
	// Ansible would pass over ANSIBLE_HOST, and connect to another machine than was meant.
	lower := strings.ToLower(name)
	if rest, ours := strings.CutPrefix(lower, "ansible_"); ours && lower != name &&
		slices.Contains([]string{
			"host", "port", "user", "private_key_file", "connection", "common_args",
		}, strings.TrimPrefix(rest, "ssh_")) {
		return to.place.Errorf("Ansible ignores %s; write it in lower case", name)
	}
	if secretname.Matches(name) {
		to = value{opaque: "is a secret", place: to.place}
	}
	v[name] = to
	return nil
}

func (h *Host) lookup(name string) (value, bool) {
	for _, vars := range slices.Backward(h.sources()) {
		if v, set := vars[name]; set {
			return v, true
		}
	}
	return value{}, false
}

// HiddenBy returns the path of a vaulted file that may decide one of the variables, or "".
// A file that is weaker than a value which could be read decides nothing.
func (h *Host) HiddenBy(names ...string) string {
	for _, vars := range slices.Backward(h.sources()) {
		for _, name := range names {
			if _, set := vars[name]; set {
				return ""
			}
		}
		if vault, found := vars[vaultHeader]; found {
			return vault.place.String()
		}
	}
	return ""
}

// sources returns the host's variables, the weakest first.
// Ansible's precedence is, from the strongest: host_vars, the host's own line,
// group_vars of its groups, group_vars/all, its groups in the inventory, and ansible.cfg.
// Among groups a child beats its parent. The project's root beats the inventory's folder.
func (h *Host) sources() []variables {
	all, groups := h.memberOf[0], h.memberOf[1:]
	var weakestFirst []variables
	weakestFirst = append(weakestFirst, h.inventory.project.defaults)
	for _, g := range h.memberOf {
		weakestFirst = append(weakestFirst, g.inline)
	}
	for layer := range h.inventory.layers {
		weakestFirst = append(weakestFirst, all.beside[layer])
	}
	for layer := range h.inventory.layers {
		for _, g := range groups {
			weakestFirst = append(weakestFirst, g.beside[layer])
		}
	}
	weakestFirst = append(weakestFirst, h.inline)
	for layer := range h.inventory.layers {
		weakestFirst = append(weakestFirst, h.beside[layer])
	}
	return weakestFirst
}

// Has reports whether any of the variables is set for the host.
func (h *Host) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, set := h.lookup(name)
		return set
	})
}

// Variable returns the first of the variables that is set, or "". A simple template
// in it is filled in. Any other is an error.
func (h *Host) Variable(names ...string) (string, error) {
	for _, name := range names {
		v, set := h.lookup(name)
		if !set {
			continue
		}
		text, err := (&template{host: h, budget: new(maxTemplateSteps)}).text(v)
		if err != nil {
			return "", fmt.Errorf("%s (%s) %w", name, v.place, err)
		}
		return text, nil
	}
	return "", nil
}
