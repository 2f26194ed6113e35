package state

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// BusyPause is how long a sync waits for more writers to serve, if the last one had several.
const BusyPause = 5 * time.Millisecond

// A dirSyncer lets the writers of one folder share their syncs.
type dirSyncer struct {
	asked atomic.Uint64 // how many callers have come

	mu      sync.Mutex // is held during a sync
	covered uint64     // how many had come when the last good sync began
	busy    bool       // the last sync served, or kept waiting, another caller
}

var dirSyncers sync.Map // a folder's path → *dirSyncer

// SyncDir makes the renames and removals in a folder last. One sync serves all the callers that came before it began.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder can't be opened for syncing there
	}
	shared, _ := dirSyncers.LoadOrStore(path, &dirSyncer{})
	return shared.(*dirSyncer).sync(func() error {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		defer dir.Close()
		return dir.Sync()
	})
}

func (s *dirSyncer) sync(flush func() error) error {
	turn := s.asked.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.covered >= turn {
		return nil
	}
	if s.busy {
		time.Sleep(BusyPause)
	}
	asked := s.asked.Load()
	if err := flush(); err != nil {
		return err
	}
	s.busy = s.asked.Load() > s.covered+1
	s.covered = asked
	return nil
}
