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

// tuneForFleet trades memory for time, since each collection scans every open connection.
// A large fleet gets less of that, as its results need the memory.
func tuneForFleet(e *engine.Engine) (restore func()) {
	// This block is never touched. It only makes the heap look larger, and so sets the least room for garbage.
	block := make([]byte, 128<<20)
	show, restorePace, threads := e.Observer.Selected, collectEarly(), runtime.GOMAXPROCS(0)
	e.Observer.Selected = func(mode report.Mode, count int) {
		if count > fewTargets && count <= engine.LargeFleet {
			debug.SetGCPercent(100)
			// These targets end together. Go takes a while to notice each thread that then waits for the disk.
			runtime.GOMAXPROCS(threads + 1)
		}
		show(mode, count)
	}
	return func() {
		runtime.KeepAlive(block)
		runtime.GOMAXPROCS(threads)
		restorePace()
	}
}
