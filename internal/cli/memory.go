package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// Up to fewTargets, a collection has few connections to scan.
const fewTargets = 200

// collectEarly is for a command whose memory is nearly all garbage at once, or matters more than its time.
// By default Go lets the heap double between collections.
func collectEarly() (restore func()) {
	usual := debug.SetGCPercent(25)
	return func() { debug.SetGCPercent(usual) }
}

// collectForFleet leaves room for more garbage, since each collection scans every open connection.
// A block that is never touched sets the least room. A large fleet gets less, as its results need the memory.
func collectForFleet(e *engine.Engine) (restore func()) {
	block := make([]byte, 128<<20)
	show, restorePace := e.Observer.Selected, collectEarly()
	e.Observer.Selected = func(mode report.Mode, count int) {
		if count > fewTargets && count <= engine.LargeFleet {
			debug.SetGCPercent(60)
		}
		show(mode, count)
	}
	return func() {
		runtime.KeepAlive(block)
		restorePace()
	}
}
