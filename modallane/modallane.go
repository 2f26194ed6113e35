// Package modallane runs probes and guarded commands in Modal sandboxes,
// through Modal's official Go SDK.
//
// Opening a target checks its credentials and creates nothing. The first probe
// or command creates one sandbox, with the network blocked, hard limits, a
// lifetime that Modal enforces, and tags by which it can be found again. It is
// never created a second time, and closing ends it.
//
// This lane has run only against a loopback stand-in for Modal's service.
package modallane

import (
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/targets"
)

// New returns the Modal lane, to be passed to sparkremote.Open.
func New() lane.Handle {
	return runs.Seal(targets.Modal, func(env lane.Env) lane.Lane {
		return &modalLane{env: env, getenv: os.Getenv, patience: usualPatience}
	})
}

type modalLane struct {
	env      lane.Env
	getenv   func(string) string
	patience patience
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
	size := sizeOf(target)
	return lane.Traits{
		Smoke:    []string{"smoke", "isolation"},
		Sandbox:  true,
		Classes:  []capability.Class{capability.MeteredCost},
		Enforced: []string{"filesystem", "network", "secrets", "persistence", "inbound", "cost"},
		Ceiling:  lane.Ceiling{USD: size.maxCostUSD(), Basis: fmt.Sprintf("%s, at Modal's rates of %s", size, ratesDate)},
	}
}

// Close has nothing to end: targets share no connection.
func (l *modalLane) Close() {}

const (
	defaultImage = "alpine:3.21"
	leastMemory  = 128 << 20 // Modal grants no less
)

// Modal bills the larger of request and use, so only limits give a ceiling.
const (
	ratesDate        = "December 2026"
	usdPerCoreSecond = 0.00003942
	usdPerGiBSecond  = 0.00000672
	// Sandboxes have been seen alive 10 seconds past their lifetime.
	billedOverrun = 15 * time.Second
)

// A size is a sandbox's limits, with defaults filled in.
type size struct {
	cores     float64
	memoryMiB int
	lifetime  time.Duration
}

func sizeOf(target targets.Target) size {
	caps := limits.For(target)
	return size{cores: caps.CPU, memoryMiB: int(caps.Memory >> 20), lifetime: caps.Lifetime}
}

// maxCostUSD rounds up, to a hundredth of a cent.
func (s size) maxCostUSD() float64 {
	perSecond := s.cores*usdPerCoreSecond + float64(s.memoryMiB)/1024*usdPerGiBSecond
	return math.Ceil(perSecond*(s.lifetime+billedOverrun).Seconds()*1e4) / 1e4
}

func (s size) String() string {
	return fmt.Sprintf("%g CPU and %v for at most %v", s.cores, units.Size(s.memoryMiB)<<20, units.Duration(s.lifetime))
}
