// Package modallane runs probes and guarded commands in Modal sandboxes,
// through Modal's official Go SDK.
//
// Opening a target checks its credentials and creates nothing, and neither does a look-up. The first probe
// or command creates one sandbox, with the network blocked, hard limits, a
// lifetime that Modal enforces, and tags by which it can be found again. It is
// never created a second time, and closing ends it.
//
// This lane has run only against a loopback stand-in for Modal's service.
package modallane

import (
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/targets"
)

// New returns the Modal lane, to be passed to sparkremote.Open.
func New() lane.Handle {
	return runs.Seal(targets.Modal, func(env lane.Env) lane.Lane { return newLane(env, os.Getenv, usualPatience) })
}

func newLane(env lane.Env, getenv func(string) string, waits patience) *modalLane {
	return &modalLane{env: env, getenv: getenv, patience: waits, pace: rate.NewLimiter(callsPerSecond, callsAtOnce)}
}

// Modal documents 200 operations a second for a new workspace, and a burst of 1,000. The user's own work needs some.
const (
	callsPerSecond = 100
	callsAtOnce    = 400
)

type modalLane struct {
	env      lane.Env
	getenv   func(string) string
	patience patience
	pace     *rate.Limiter // of look-ups, for all targets together
	planned  sync.Map      // from a target's name to the rates that its plan showed
}

// patience holds the waits that are the lane's own, and not the caller's.
type patience struct {
	build    time.Duration // for an image that Modal has not built yet
	queue    time.Duration // for a free worker
	reply    time.Duration // for Create's reply, once the caller has given up
	settle   time.Duration // for a sandbox whose Create got no reply to be listed
	transfer time.Duration // for one folder to be sent or fetched
	drain    time.Duration // for output to end, once its command has
}

var usualPatience = patience{
	build: 10 * time.Minute, queue: 3 * time.Minute, reply: 3 * time.Second, settle: 5 * time.Second,
	transfer: 2 * time.Minute, drain: 5 * time.Second,
}

func (l *modalLane) Enforces(target targets.Target) lane.Traits {
	traits := lane.Traits{
		Smoke:            []string{"smoke", "isolation"},
		Sandbox:          true,
		Classes:          []capability.Class{capability.MeteredCost},
		Enforced:         []string{"filesystem", "network", "secrets", "persistence", "inbound", "cost"},
		ApprovalAboveUSD: 1,
	}
	size, known := sizeOf(target), l.plannedRates(target.Name)
	traits.Ceiling, traits.ProbeCeiling = size.ceiling(known), size.forProbes().ceiling(known)
	if size.gpu.Count > 0 {
		traits.Smoke = append(traits.Smoke, "doctor") // Here it runs only its gpu check.
	}
	return traits
}

// Close has nothing to end: targets share no connection.
func (l *modalLane) Close() {}
