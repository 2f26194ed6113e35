package state

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// What this file stores only informs: nothing is allowed because of it. So a
// failure to write is not worth failing a command for.

// MarkFailed remembers, as an empty file, that a target's latest doctor or smoke failed.
func (h Home) MarkFailed(target string, failed bool) {
	if !failed {
		os.Remove(h.Path("state", "failed", target))
	} else if dir, err := h.StateDir("failed"); err == nil {
		os.WriteFile(filepath.Join(dir, target), nil, 0o600)
	}
}

// Failed reports what MarkFailed last said.
func (h Home) Failed(target string) bool {
	info, err := os.Stat(h.Path("state", "failed", target))
	return err == nil && !info.IsDir()
}

// keyHolders are the machines that have been seen with one host key.
type keyHolders struct {
	Version int               `json:"version"`
	Targets map[string]string `json:"targets"` // a digest of a machine → one target that leads to it
}

// NoteHostKey records that a target led to a machine with a host key, both given
// as digests. It returns the targets that led to other machines with that key.
func (h Home) NoteHostKey(key, machine, target string) (others []string) {
	path := h.Path("state", "hostkeys", key+".json")
	read := func() (keyHolders, error) {
		holders := keyHolders{Version: 1}
		err := ReadRecord(path, 1, &holders)
		if holders.Targets == nil {
			holders.Targets = map[string]string{}
		}
		maps.DeleteFunc(holders.Targets, func(was, name string) bool { return name == target && was != machine })
		return holders, err
	}
	holders, err := read()
	if holders.Targets[machine] == "" && !errors.Is(err, fault.ErrNewer) {
		if unlock, err := h.Lock("hostkeys/" + key); err == nil {
			if holders, _ = read(); holders.Targets[machine] == "" {
				holders.Version, holders.Targets[machine] = 1, target
				WriteRecord(path, holders)
			}
			unlock()
		}
	}
	delete(holders.Targets, machine)
	return slices.Sorted(maps.Values(holders.Targets))
}
