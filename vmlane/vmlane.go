// Package vmlane is the vm backend: each probe or command gets a microVM with a kernel of its own.
//
// The guest has no network device and no shared folder. All that it exchanges with this
// machine goes over one byte stream, and none of what it sends is trusted. QEMU or Firecracker
// runs it, inside bubblewrap. docs/sandboxes.md says what has been tried.
package vmlane

import (
	_ "embed"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/targets"
)

// New returns the lane, for sparkremote.Options.
func New() lane.Handle {
	return runs.Seal(targets.VM, func(env lane.Env) lane.Lane { return newLane(env) })
}

type vmLane struct {
	env       lane.Env
	kvmDevice string
	agent     string
	// These are how long a guest may take to speak.
	kvmBoot, emulatedBoot time.Duration
}

//go:embed guest/agent.sh
var agentScript string

func newLane(env lane.Env) *vmLane {
	return &vmLane{
		env: env, kvmDevice: "/dev/kvm", agent: agentScript, kvmBoot: 5 * time.Second, emulatedBoot: time.Minute,
	}
}

func (*vmLane) Enforces(targets.Target) lane.Traits { return sandbox.Traits() }

func (*vmLane) Close() {}
