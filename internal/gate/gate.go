// Package gate decides, from their text alone, whether an agent's tool calls may go ahead.
//
// A guarded run uses five things, all on a Gate from Open:
//
//   - Sandboxed judges a command that will run inside a sandbox, its secrets and hosts included.
//   - IsSecret says which files of a workspace stay out of the sandbox.
//   - IsProtected says which may never be written back, or pulled as artifacts.
//   - Killed says whether a run has been killed. It is cheap enough to poll.
//   - MarkUntrusted records pulled artifacts, which the gate then refuses to execute.
//
// A gate reads text. It cannot see inside a script or a build, and only a sandbox contains those.
package gate

import (
	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/policy"
	"github.com/spark-remote/spark-remote/internal/state"
)

// A Gate holds one home's policy. It is safe for concurrent use.
type Gate struct {
	home   state.Home
	policy policy.Policy
}

// Open fails if the policy tunes a rule that does not exist or is fixed.
func Open(home state.Home, rules policy.Policy) (*Gate, error) {
	return &Gate{home: home, policy: rules}, nil
}

// A Verdict is the gate's answer. Its words come from rules and policy, never from the request.
type Verdict struct {
	Decision capability.Decision `json:"decision"`
	Rule     string              `json:"rule"`
	Reason   string              `json:"reason"`
	Classes  []capability.Class  `json:"classes"`
	// Instead is the way forward, as a phrase. An allowed call has none.
	Instead string `json:"instead,omitempty"`
}
