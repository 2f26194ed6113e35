package rules

import (
	"slices"

	"github.com/spark-remote/spark-remote/capability"
)

// A Label is something that an action does, or touches, that matters only
// beside something else.
type Label string

// The labels.
const (
	ArtifactPublish   Label = "artifact_publish"
	MemoryWrite       Label = "memory_write"
	PolicyChange      Label = "policy_change"
	UntrustedArtifact Label = "untrusted_artifact"
	ToolInstall       Label = "tool_install"
)

// A Trace is all that one action, or the actions of a run so far, did.
type Trace struct {
	Classes []capability.Class `json:"classes,omitempty"`
	Labels  []Label            `json:"labels,omitempty"`
}

// A Flow is a pair of things that may each be done, but never in the same run.
type Flow struct {
	Name, Reason string
}

var toxicFlows = []struct {
	Flow
	first, second string
}{
	{Flow{"secret-to-network", "secret access and a network write in one run could carry the secret out"},
		string(capability.SecretAccess), string(capability.NetworkWrite)},
	{Flow{"secret-to-artifact", "secret access and publishing an artifact in one run could publish the secret"},
		string(capability.SecretAccess), string(ArtifactPublish)},
	{Flow{"memory-and-policy", "a memory write and a policy change in one run could make a lasting grant to itself"},
		string(MemoryWrite), string(PolicyChange)},
}

// Toxic returns the flow that the next action would complete, in either order
// or on its own.
func (t Trace) Toxic(next Trace) (Flow, bool) {
	for _, flow := range toxicFlows {
		first, second := next.has(flow.first), next.has(flow.second)
		completesFirst := first && t.has(flow.second)
		completesSecond := second && t.has(flow.first)
		if (first && second) || completesFirst || completesSecond {
			return flow.Flow, true
		}
	}
	return Flow{}, false
}

func (t Trace) has(name string) bool {
	return slices.Contains(t.Classes, capability.Class(name)) || slices.Contains(t.Labels, Label(name))
}
