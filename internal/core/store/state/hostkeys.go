package state

import (
	"maps"
	"slices"
)

// What this file stores only informs: nothing is allowed because of it. So a
// failure to write is not worth failing a command for.

// keyHolders are the machines that have been seen with one host key.
type keyHolders struct {
	Version int               `json:"version"`
	Targets map[string]string `json:"targets"` // a digest of a machine → one target that leads to it
}

// note lets a target lead to the machine, and to no other. It reports whether the machine is new.
func (k *keyHolders) note(machine, target string) bool {
	maps.DeleteFunc(k.Targets, func(was, name string) bool { return name == target && was != machine })
	if k.Targets[machine] != "" {
		return false
	}
	if k.Targets == nil {
		k.Targets = map[string]string{}
	}
	k.Version, k.Targets[machine] = 1, target
	return true
}

// NoteHostKey records that a target led to a machine with a host key, both given
// as digests. It returns the targets that led to other machines with that key.
func (h Home) NoteHostKey(key, machine, target string) (others []string) {
	record := Record[keyHolders]{Home: h, Name: "hostkeys/" + key, Version: 1, Disposable: true}
	// Most doctors find the machine on record, and so need no lock.
	holders, err := record.Read()
	isNew := holders.note(machine, target)
	if isNew && err == nil {
		Update(record, func(latest *keyHolders) error {
			isNew := latest.note(machine, target)
			holders = *latest
			if !isNew {
				return ErrUnchanged
			}
			return nil
		})
	}
	delete(holders.Targets, machine)
	return slices.Sorted(maps.Values(holders.Targets))
}
