package state

import (
	"errors"
	"runtime"
	"sync"
	"testing"
)

func TestCallersThatCameDuringASyncShareTheNextOne(t *testing.T) {
	var syncer dirSyncer
	var callers sync.WaitGroup
	const waiting = 20
	syncs := 0
	syncer.sync(func() error {
		for range waiting {
			callers.Go(func() { syncer.sync(func() error { syncs++; return nil }) })
		}
		for syncer.asked.Load() <= waiting {
			runtime.Gosched()
		}
		return nil
	})
	callers.Wait()
	// None would mean that they trusted a sync which began before their renames.
	if syncs != 1 {
		t.Errorf("they made %d syncs", syncs)
	}
	full := errors.New("the disk is full")
	if err := syncer.sync(func() error { return full }); err != full {
		t.Errorf("a failed sync gave %v", err)
	}
}
