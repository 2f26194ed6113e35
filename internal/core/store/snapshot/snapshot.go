// Package snapshot keeps what hosts had at earlier times, for diff --since.
//
// Each part of a snapshot is a file that is named by its hash, so hosts that are alike share it.
package snapshot

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

const (
	version = 1
	// Limit is how many snapshots a target keeps. The oldest go first.
	Limit = 100
	// storeLock is shared by those who add parts, and taken alone by the one who removes them.
	storeLock = "snapshots/parts/all"
)

// A Part is the things of one kind, with a value for each name.
type Part = map[string]string

// A Snapshot has a Part for each kind that could be read.
type Snapshot = map[string]Part

type index struct {
	Version int     `json:"version"`
	Entries []entry `json:"entries"` // oldest first
}

type entry struct {
	Time  time.Time         `json:"time"`  // when the host was first seen so
	Parts map[string]string `json:"parts"` // a kind → its part's hash
}

type partFile struct {
	Version int  `json:"version"`
	Part    Part `json:"part"`
}

func indexOf(home state.Home, target string) state.Record[index] {
	return state.Record[index]{Home: home, Name: "snapshots/" + target, Version: version, Disposable: true}
}

func partPath(home state.Home, hash string) string {
	return home.Path("state", "snapshots", "parts", filepath.Base(hash)+".json")
}

// Keep stores a snapshot, if it differs from the target's last. The parts are written before
// the index that names them, so a crash or a full disk leaves the earlier snapshots whole.
// If an old snapshot was dropped, the caller should Sweep.
func Keep(ctx context.Context, home state.Home, target string, seen Snapshot) (dropped bool, err error) {
	unlock, err := home.AwaitLock(ctx, storeLock, state.Shared)
	if err != nil {
		return false, err
	}
	defer unlock()
	latest := entry{Time: time.Now().UTC(), Parts: map[string]string{}}
	for kind, part := range seen {
		hash := state.Digest(part)
		latest.Parts[kind] = hash
		// A damaged part is written again, or it would spoil every later snapshot that shares it.
		var kept partFile
		if state.ReadRecord(partPath(home, hash), version, &kept) == nil && maps.Equal(kept.Part, part) {
			continue
		}
		if err := state.WriteRecord(partPath(home, hash), partFile{version, part}); err != nil {
			return false, err
		}
	}
	err = state.Update(indexOf(home, target), func(kept *index) error {
		if n := len(kept.Entries); n > 0 && maps.Equal(kept.Entries[n-1].Parts, latest.Parts) {
			return state.ErrUnchanged
		}
		dropped = len(kept.Entries) >= Limit
		*kept = index{version, append(kept.Entries[max(0, len(kept.Entries)-Limit+1):], latest)}
		return nil
	})
	return dropped, err
}

// At returns the target's newest snapshot that is no later than the moment. It is nil if there is none.
func At(home state.Home, target string, moment time.Time) (Snapshot, error) {
	kept, err := indexOf(home, target).Read()
	if err != nil {
		return nil, err
	}
	for _, candidate := range slices.Backward(kept.Entries) {
		if !candidate.Time.After(moment) {
			return read(home, candidate)
		}
	}
	return nil, nil
}

// Oldest returns the time of the target's first snapshot. It is zero if there is none.
func Oldest(home state.Home, target string) time.Time {
	kept, _ := indexOf(home, target).Read()
	if len(kept.Entries) == 0 {
		return time.Time{}
	}
	return kept.Entries[0].Time
}

func read(home state.Home, e entry) (Snapshot, error) {
	found := Snapshot{}
	for kind, hash := range e.Parts {
		var file partFile
		if err := state.ReadRecord(partPath(home, hash), version, &file); err != nil {
			return nil, err
		}
		found[kind] = file.Part
	}
	return found, nil
}

// Forget removes a target's snapshots. The next Sweep removes the parts that were its alone.
func Forget(home state.Home, target string) error {
	return state.RemoveFile(indexOf(home, target).Path())
}

// Sweep removes the parts that no snapshot names. It does nothing while another process adds some.
func Sweep(ctx context.Context, home state.Home) {
	ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	unlock, err := home.AwaitLock(ctx, storeLock, state.Exclusive)
	if err != nil {
		return
	}
	defer unlock()
	indexes, err := os.ReadDir(home.Path("state", "snapshots"))
	if err != nil {
		return
	}
	used := map[string]bool{}
	for _, file := range indexes {
		target, isIndex := strings.CutSuffix(file.Name(), ".json")
		if !isIndex {
			continue
		}
		var kept index
		if state.ReadRecord(indexOf(home, target).Path(), version, &kept) != nil {
			return // It may name any part.
		}
		for _, e := range kept.Entries {
			for _, hash := range e.Parts {
				used[hash] = true
			}
		}
	}
	parts, _ := os.ReadDir(home.Path("state", "snapshots", "parts"))
	for _, file := range parts {
		if hash, isPart := strings.CutSuffix(file.Name(), ".json"); isPart && !used[hash] {
			os.Remove(partPath(home, hash))
		}
	}
}
