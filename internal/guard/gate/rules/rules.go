// Package rules lists every reason for which a call can be stopped, as data.
//
// Every word that the gate says comes from here. The examples are read by the gate's tests, and never run.
package rules

import "github.com/spark-remote/spark-remote/capability"

// A Level is how hard a rule stops a call.
type Level int

// The levels, mildest first.
const (
	Off Level = iota // the policy has lifted the rule
	Ask
	Deny
	// Tripwire also kills the run, unless that is a hook's session. No policy or tier lifts it.
	Tripwire
	// Alarm is a tripwire that a mistake is unlikely to meet, so it kills a hook's session too.
	Alarm
)

// Decision is the answer to a call that is stopped at this level.
func (l Level) Decision() capability.Decision {
	switch l {
	case Off:
		return capability.Allow
	case Ask:
		return capability.Ask
	}
	return capability.Deny
}

// A Rule is one reason to stop a call.
type Rule struct {
	ID      string
	Level   Level
	Reason  string
	Instead string // what to do instead
	// Class and Label are what a call that meets the rule does. Either may be empty.
	Class capability.Class
	Label Label
	// Fixed means that the policy can't change the level, though this is no tripwire.
	Fixed bool
	// PartOf names a wider rule. The policy's level for that one holds here too, unless this rule has its own.
	PartOf *Rule
	// Narrow means that all its calls are of one kind, so gate suggest may propose to turn it off.
	Narrow bool
	// Asks means that the everyday preset asks where the rule would deny, unless the policy sets its level.
	Asks bool
	// Contained means that a sandbox takes the risk away, so a guarded run is not stopped.
	Contained bool
	// Commands are the Patterns that meet the rule, separated by semicolons. Other rules are met by what a call does.
	Commands string
	// Except are Patterns that do not meet it after all.
	Except string
	// Stops and Passes are shell commands, or requests in JSON, on either side of the rule. Lines of JSON are
	// the calls of one run, and the last is the example.
	Stops, Passes []string
}

// all is in the order of definition, and so of the files' names. Of two rules with one level, the first decides.
var all []*Rule

func define(rule Rule) *Rule {
	all = append(all, &rule)
	return &rule
}

// All returns every rule.
func All() []*Rule { return all }

// ByID returns the rule with this id, or nil.
func ByID(id string) *Rule {
	for _, rule := range all {
		if rule.ID == id {
			return rule
		}
	}
	return nil
}

// Tunable reports whether the policy may change the rule's level.
func (r *Rule) Tunable() bool { return !r.Fixed && r.Level < Tripwire }
