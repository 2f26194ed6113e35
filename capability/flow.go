package capability

import "slices"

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
	Classes []Class `json:"classes,omitempty"`
	Labels  []Label `json:"labels,omitempty"`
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
		string(SecretAccess), string(NetworkWrite)},
	{Flow{"secret-to-artifact", "secret access and publishing an artifact in one run could publish the secret"},
		string(SecretAccess), string(ArtifactPublish)},
	{Flow{"memory-and-policy", "a memory write and a policy change in one run could make a lasting grant to itself"},
		string(MemoryWrite), string(PolicyChange)},
}

// Toxic returns the flow that the next action would complete, in either order
// or on its own.
func (t Trace) Toxic(next Trace) (Flow, bool) {
	for _, flow := range toxicFlows {
		first, second := next.has(flow.first), next.has(flow.second)
		if first && (second || t.has(flow.second)) || second && t.has(flow.first) {
			return flow.Flow, true
		}
	}
	return Flow{}, false
}

func (t Trace) has(name string) bool {
	return slices.Contains(t.Classes, Class(name)) || slices.Contains(t.Labels, Label(name))
}
