package deploy

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// mostUploads is how many hosts are sent the release at once.
const mostUploads = 8

// A step is a point that each host passes, or gives up before.
type step int

const (
	connected step = iota // policy allows it, and its doctor is fresh
	staged
	finished
)

// A fleet keeps its hosts in order: all connect, then all are staged, and then each is switched in turn.
type fleet struct {
	names   []string
	uploads chan struct{}

	mu      sync.Mutex      // guards the rest
	passed  map[string]step // how many steps each host has behind it
	culprit string          // the first host that failed
	changed chan struct{}   // is closed and replaced at each change
}

func newFleet(names []string, parallel int) *fleet {
	return &fleet{
		names: names, uploads: make(chan struct{}, min(cmp.Or(parallel, mostUploads), mostUploads)),
		passed: map[string]step{}, changed: make(chan struct{}),
	}
}

func (f *fleet) pass(name string, s step, failed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.passed[name] = s + 1
	if failed {
		f.culprit = cmp.Or(f.culprit, name)
	}
	close(f.changed)
	f.changed = make(chan struct{})
}

// await returns once the hosts have passed a step, or one has failed, or ctx has ended.
// It calls idle now and then meanwhile.
func (f *fleet) await(ctx context.Context, names []string, s step, idle func()) (culprit string) {
	ticks := time.NewTicker(20 * time.Second)
	defer ticks.Stop()
	for {
		f.mu.Lock()
		waiting := slices.ContainsFunc(names, func(name string) bool { return f.passed[name] <= s })
		culprit, changed := f.culprit, f.changed
		f.mu.Unlock()
		if !waiting || culprit != "" {
			return culprit
		}
		select {
		case <-changed:
		case <-ticks.C:
			idle()
		case <-ctx.Done():
			return ""
		}
	}
}

func (f *fleet) before(name string) []string { return f.names[:slices.Index(f.names, name)] }
