package inventory

import (
	"slices"

	"github.com/spark-remote/spark-remote/targets"
)

// A TargetChange adds, replaces or removes one target.
type TargetChange struct {
	Name  string
	IsNew bool
	// File is nil to remove the target. Otherwise Target is what File defines.
	File   []byte
	Target targets.Target
}

// RewritesFor plans changes of many targets, and adds lines to known_hosts. Pins are written
// first and removals come last, so a crash leaves only targets that work.
func (s *Snapshot) RewritesFor(changes []TargetChange, newPins []byte) ([]Rewrite, error) {
	var writes, removals []Rewrite
	var edits []edit
	for _, wanted := range changes {
		change := edit{file: Rewrite{path: s.inv.targetPath(wanted.Name)}}
		if !wanted.IsNew {
			var err error
			if change, err = s.startEdit(wanted.Name); err != nil {
				return nil, err
			}
		}
		if wanted.File == nil {
			s.assumeRemoved(wanted.Name)
			removals = append(removals, change.file)
		} else {
			change.file.after, change.after = wanted.File, wanted.Target
			s.assume(wanted.Target)
			writes = append(writes, change.file)
		}
		edits = append(edits, change)
	}
	pins, _, err := s.planPinMoves(edits, newPins)
	return slices.Concat(pins, writes, removals), err
}
