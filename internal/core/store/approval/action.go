// Package approval keeps requests that wait for a person, and checks that
// person's signature on them.
//
// The stored requests are not trusted. An approval counts only if an approver's
// key signed this home's id, the request's id, an expiry, and the Action that is
// about to run. We never store a key that could sign one.
package approval

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// An Action is everything that a person agrees to. Pass any text that a caller
// chose through Words first, so that two different actions never look the same.
type Action struct {
	Target     string              `json:"target"`
	Definition string              `json:"definition_sha256"`
	Manifest   capability.Manifest `json:"manifest"`
	Command    string              `json:"command"`
	Workspace  string              `json:"workspace,omitempty"`
	Apply      bool                `json:"apply,omitempty"`
	Out        string              `json:"out,omitempty"`
	Hosts      []string            `json:"hosts,omitempty"`
	Secrets    []string            `json:"secrets,omitempty"` // their names
	Timeout    string              `json:"timeout"`
	Reasons    []Reason            `json:"crossings"`
	Details    []Detail            `json:"details,omitempty"`
}

// A Detail is one more line of what a person agrees to.
type Detail struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// A Reason says why the policy wants a person's approval.
type Reason struct {
	Capability string `json:"capability"`
	Text       string `json:"reason"`
}

// Words quotes arguments as a shell would take them. Invisible characters are escaped.
func Words(words ...string) string {
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = fault.Quote(word)
		if !printable(word) {
			shown[i] = "$" + strconv.QuoteToASCII(word)
		}
	}
	return strings.Join(shown, " ")
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

// Lines describes the action to a person. The policy's reasons come last, next to
// the question, so that a long command can't push them off the screen.
func (a Action) Lines() []string {
	var lines []string
	add := func(label, text string) {
		if !printable(text) {
			text = strconv.QuoteToASCII(text)
		}
		if text != "" {
			lines = append(lines, fmt.Sprintf("%-10s %s", label, text))
		}
	}
	m := a.Manifest
	add("command", a.Command)
	add("target", fmt.Sprintf("%s (%s; filesystem %s, network %s, secrets %s, privilege %s, cost %s)",
		a.Target, m.Backend, m.Filesystem, m.Network, m.Secrets, m.Privilege, m.Cost))
	if a.Apply {
		add("workspace", a.Workspace+", and its changes are applied")
	} else if a.Workspace != "" {
		add("workspace", a.Workspace+", as a copy that is thrown away")
	}
	add("artifacts", a.Out)
	add("hosts", strings.Join(a.Hosts, ", "))
	add("secrets", strings.Join(a.Secrets, ", "))
	for _, detail := range a.Details {
		add(Words(detail.Label), detail.Text)
	}
	add("timeout", a.Timeout)
	for _, reason := range a.Reasons {
		add("needs", reason.Capability+": "+reason.Text)
	}
	return lines
}
