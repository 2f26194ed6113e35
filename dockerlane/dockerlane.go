// Package dockerlane is the docker backend: a container on this machine's Docker
// daemon, under runc or gVisor's runsc.
//
// Each probe or command gets a new container, with no network, a read-only root
// and no capabilities. No image is ever pulled. docs/sandboxes.md says what that enforces.
package dockerlane

import (
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/targets"
)

// New returns the lane, for sparkremote.Options.
func New() lane.Handle {
	return runs.Seal(targets.Docker, func(env lane.Env) lane.Lane { return dockerLane{env} })
}

type dockerLane struct{ env lane.Env }

func (dockerLane) Enforces(targets.Target) lane.Traits { return sandbox.Traits() }

func (dockerLane) Close() {}
