// Package locallane is the local backend: a bubblewrap sandbox on this machine,
// under a seccomp filter. It needs Linux, and never runs anything without both.
//
// Each probe or command gets a new sandbox, with no network, a read-only /usr
// and nothing else of this machine. docs/sandboxes.md says what that enforces.
package locallane

import (
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/targets"
)

// New returns the lane, for sparkremote.Options.
func New() lane.Handle {
	return runs.Seal(targets.Local, func(env lane.Env) lane.Lane { return localLane{env} })
}

type localLane struct{ env lane.Env }

func (localLane) Enforces(targets.Target) lane.Traits { return sandbox.Traits() }

func (localLane) Close() {}
