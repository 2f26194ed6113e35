// Package limits holds the caps of a sandbox. The lanes impose them and the
// isolation probe measures them, so both read them here.
package limits

import (
	"cmp"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/targets"
)

// DefaultImage is for a Docker target that names none.
const DefaultImage = "alpine:3.21"

// Limits are a target's caps, with the defaults filled in.
type Limits struct {
	CPU       float64 // cores
	Memory    units.Size
	Processes int // threads count
	Scratch   units.Size
	Lifetime  time.Duration
}

// For returns a target's caps. Those that it does not set come from its backend's row.
func For(t targets.Target) Limits {
	defaults := backend.Of(t.Backend).Limits
	return Limits{
		CPU:       cmp.Or(t.CPU, defaults.CPU),
		Memory:    cmp.Or(t.Memory, units.Size(defaults.Memory)),
		Processes: cmp.Or(t.Processes, defaults.Processes),
		Scratch:   cmp.Or(t.Scratch, units.Size(defaults.Scratch)),
		Lifetime:  cmp.Or(time.Duration(t.Lifetime), defaults.Lifetime),
	}
}

// HardProcesses is where the kernel refuses a fork. The margin has room for our
// own processes, and lets a runaway be seen above the cap and named.
func (l Limits) HardProcesses() int { return l.Processes + 32 }

// HardData is where the kernel refuses memory to one process of a local sandbox.
// It counts address space that is merely reserved, as by a JVM or a thread's
// stack, so it lies well above the cap on memory in use.
func (l Limits) HardData() units.Size { return l.Memory + 4<<30 }
