// Package e2blane runs probes and guarded commands in E2B sandboxes.
//
// Opening a target checks its key and creates nothing. The first probe or command creates
// one sandbox, closed to all traffic, and reads its settings back. Closing kills it.
//
// This lane has run only against a loopback stand-in for E2B's service.
package e2blane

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

// New returns the E2B lane, to be passed to sparkremote.Open.
func New() lane.Handle {
	return runs.Seal(targets.E2B, func(env lane.Env) lane.Lane {
		return &e2bLane{env: env, getenv: os.Getenv, settle: 5 * time.Second}
	})
}

type e2bLane struct {
	env    lane.Env
	getenv func(string) string
	// settle is how long a sandbox may take to appear in a list, or to vanish after a kill.
	settle time.Duration
}

// The template decides a sandbox's size, so the ceiling is for the largest one that we accept.
const (
	mostCores        = 8
	mostMemoryMiB    = 8 << 10
	ratesDate        = "2025"
	usdPerCoreSecond = 0.000014
	usdPerGiBSecond  = 0.0000045
)

func (l *e2bLane) Enforces(target targets.Target) lane.Traits {
	return lane.Traits{
		Smoke:    []string{"smoke", "isolation"},
		Sandbox:  true,
		Classes:  []capability.Class{capability.MeteredCost},
		Enforced: []string{"filesystem", "network", "secrets", "persistence", "inbound", "cost"},
		Ceiling:  ceilingOf(target),
	}
}

func ceilingOf(target targets.Target) lane.Ceiling {
	lifetime := limits.For(target).Lifetime
	if target.Manifest.Cost == capability.CostMeteredCloud {
		return lane.Ceiling{Basis: fmt.Sprintf("a template of any size, for at most %v", units.Duration(lifetime))}
	}
	const perSecond = mostCores*usdPerCoreSecond + mostMemoryMiB/1024*usdPerGiBSecond
	return lane.Ceiling{
		USD: math.Ceil(perSecond*lifetime.Seconds()*1e4) / 1e4,
		Basis: fmt.Sprintf("up to %d CPU and %d GiB for at most %v, at E2B's rates of %s",
			mostCores, mostMemoryMiB>>10, units.Duration(lifetime), ratesDate),
	}
}

// Close has nothing to end: targets share no connection.
func (l *e2bLane) Close() {}
