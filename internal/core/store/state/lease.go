package state

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const leaseVersion = 1

// A Lease is written before a run creates anything on a target, and removed
// once that is seen to be gone. A live run holds its lease's lock, which is how
// cleanup tells it from a dead one.
type Lease struct {
	Version int       `json:"version"`
	ID      string    `json:"id"` // the run's id, with which its resources are named or tagged
	Target  string    `json:"target"`
	Backend string    `json:"backend"`
	Created time.Time `json:"created"`
}

// Acquire writes and locks a lease. Release it with gone true only when
// everything that the run created was seen to be gone.
func (h Home) Acquire(lease Lease) (release func(gone bool), err error) {
	unlock, err := h.Lock("leases/" + lease.ID)
	if err != nil {
		return nil, err
	}
	release = func(gone bool) {
		unlock()
		if gone {
			h.DropLease(lease.ID)
		}
	}
	lease.Version = leaseVersion
	if err := WriteRecord(h.leasePath(lease.ID, ".json"), lease); err != nil {
		release(true)
		return nil, err
	}
	return release, nil
}

// DropLease removes a lease. If a crash undoes that, cleanup merely looks again.
func (h Home) DropLease(id string) {
	os.Remove(h.leasePath(id, ".json"))
	os.Remove(h.leasePath(id, ".lock"))
}

// Live reports whether a process still holds the lease. If that can't be told,
// it is live.
func (h Home) Live(id string) bool {
	if strings.ContainsAny(id, `/\.`) {
		return false
	}
	lock := flock.New(h.leasePath(id, ".lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// DeadLeases returns the readable leases that no process holds.
func (h Home) DeadLeases() []Lease {
	entries, _ := os.ReadDir(h.Path("state", "leases"))
	var dead []Lease
	for _, entry := range entries {
		var lease Lease
		id, ok := strings.CutSuffix(entry.Name(), ".json")
		if ok && !h.Live(id) && ReadRecord(h.leasePath(id, ".json"), leaseVersion, &lease) == nil && lease.ID == id {
			dead = append(dead, lease)
		}
	}
	return dead
}

func (h Home) leasePath(id, ending string) string {
	return h.Path("state", "leases", id+ending)
}
