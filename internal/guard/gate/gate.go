// Package gate decides, from their text and the files that they name, whether an agent's tool calls may go ahead.
//
// A Session answers the calls of gate check and gate hook. Package programs says what a call does, a review checks
// that against the rules and the policy, and the run's ledger adds what earlier calls did. A guarded run asks
// Sandboxed instead.
//
// A gate reads text. It cannot see what a program does once it runs, and only a sandbox contains that.
package gate

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/tree"
)

// A Gate holds one home's policy. It is safe for concurrent use.
type Gate struct {
	home   state.Home
	policy policy.Policy
	log    *audit.Log
	tree.Rules
}

// Open fails if the policy tunes a rule that does not exist or is fixed.
func Open(home state.Home, p policy.Policy) (*Gate, error) {
	for _, id := range slices.Sorted(maps.Keys(p.Gate.Rules)) {
		var ids []string
		for _, rule := range rules.All() {
			ids = append(ids, rule.ID)
			if rule.ID == id && !rule.Tunable() {
				return nil, p.Errorf("gate.rules."+id, "is a tripwire or a fixed rule, which no policy changes")
			}
		}
		if !slices.Contains(ids, id) {
			best, _ := nearest.To(id, ids)
			return nil, p.Errorf("gate.rules."+id, "is not a rule; the nearest is %s", best)
		}
	}
	return &Gate{
		home:   home,
		policy: p,
		log:    audit.Open(home),
		Rules:  tree.NewRules(p.Gate.Files.Secret, p.Gate.Files.Protected),
	}, nil
}

// tuned is what the policy says of a rule, or else of the wider one that it is part of.
func (g *Gate) tuned(rule *rules.Rule) capability.Decision {
	if decision := g.policy.Gate.Rules[rule.ID]; decision != "" || rule.PartOf == nil {
		return decision
	}
	return g.tuned(rule.PartOf)
}

// level is a rule's level under this policy.
func (g *Gate) level(rule *rules.Rule) rules.Level {
	switch g.tuned(rule) {
	case capability.Allow:
		return rules.Off
	case capability.Ask:
		return rules.Ask
	case capability.Deny:
		return rules.Deny
	}
	return rule.Level
}

// userHome is the home folder that ~ stands for. With none, ~ leads nowhere that is in scope.
func userHome() string {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return "/nonexistent"
	}
	return filepath.ToSlash(filepath.Clean(home))
}

// A Verdict is the gate's answer. Its reason comes from rules and policy, never from the request.
type Verdict struct {
	Decision capability.Decision `json:"decision"`
	Rule     string              `json:"rule"`
	Reason   string              `json:"reason"`
	Classes  []capability.Class  `json:"classes"`
	// Instead says what to do instead, as a phrase. An allowed call has none.
	Instead string `json:"instead,omitempty"`
	// Suggestion is a path in scope, for one that is merely out of it.
	Suggestion string `json:"suggestion,omitempty"`
	// Shadow is the decision that --shadow held back.
	Shadow capability.Decision `json:"shadow,omitempty"`
	Killed bool                `json:"killed,omitempty"` // this call ended its run

	settings []Setting // that would spare an ask; for the audit log
}

// Failed is the verdict on every call while the gate can't work.
func Failed(err error) Verdict {
	cause := fault.From(err)
	return Verdict{
		Decision: capability.Deny, Rule: rules.Broken.ID, Reason: rules.Broken.Reason + ": " + cause.Message,
		Classes: []capability.Class{}, Instead: "a person can run " + cause.Next.Command,
	}
}

// Ended reports whether the run is killed, by this call or before it.
func (v Verdict) Ended() bool { return v.Killed || v.Rule == rules.Killed.ID }

// Failed reports whether the gate could not judge the call at all.
func (v Verdict) Failed() bool { return v.Rule == rules.Broken.ID || v.Rule == rules.Unreadable.ID }
