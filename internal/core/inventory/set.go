package inventory

import (
	"bytes"
	"errors"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Set changes every selected target, or none.
func (inv *Inventory) Set(selection Selection, settings []targets.Setting) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.selectToChange("set", selection)
	var remarks pinRemarks
	if err == nil {
		params := summarise(settings)
		err = inv.CheckAndReconfigure("set", params, names, func(s *Snapshot) (rewrites []Rewrite, err error) {
			rewrites, remarks, err = s.planSet(names, settings)
			return rewrites, err
		})
	}
	if err != nil {
		return outcome.Failure("set", report.ReadOnly, err)
	}
	if len(names) == 0 {
		return outcome.Report("set", report.ReadOnly) // an empty shard
	}
	r := inv.List("set", Selection{Names: names})
	for i, result := range r.Results {
		result.Checks = append(result.Checks, remarks[result.Target]...)
		r.Results[i] = outcome.Finish(result, nil)
	}
	return r
}

func (s *Snapshot) planSet(names []string, settings []targets.Setting) ([]Rewrite, pinRemarks, error) {
	var edits []edit
	for _, name := range names {
		change, err := s.editFile(name, settings)
		if err != nil {
			return nil, nil, err
		}
		edits = append(edits, change)
	}
	for _, change := range edits {
		if _, err := s.JumpsTo(change.after); err != nil {
			return nil, nil, err
		}
		if _, err := s.WithProfiles(change.after); err != nil {
			return nil, nil, err
		}
		if !slices.Equal(change.before.Mounts, change.after.Mounts) {
			if err := mounts.Inspect(s.inv.Home, change.after); err != nil {
				return nil, nil, err
			}
		}
		// The result shows the target's trust, and must not fail after the change is made.
		if _, err := s.knownHosts(); err != nil && backend.IsHost(change.after.Backend) {
			return nil, nil, err
		}
	}
	var rewrites []Rewrite
	for i := range edits {
		change := &edits[i]
		// At its new address, the target must not come to trust the pin of another route's machine.
		if change.movesPins() && change.before.HostKeyAlias == "" && s.needsAlias(change.after, false) {
			var err error
			if change.file.after, change.after, err = s.withOwnAlias(change.file.after, change.after); err != nil {
				return nil, nil, err
			}
		}
		if !bytes.Equal(change.file.before, change.file.after) {
			rewrites = append(rewrites, change.file)
		}
	}
	pins, remarks, err := s.planPinMoves(edits, nil)
	return append(rewrites, pins...), remarks, err
}

// An edit changes or removes one target.
type edit struct {
	file Rewrite
	// before is the zero value if the file was broken, and after is if the target is removed.
	before, after targets.Target
}

// editFile applies settings to a target's file, and makes the snapshot see the result.
func (s *Snapshot) editFile(name string, settings []targets.Setting) (edit, error) {
	change, err := s.startEdit(name)
	if err != nil {
		return change, err
	}
	change.file.after, change.after, err = targets.Edit(change.file.path, change.file.before, settings...)
	if err == nil {
		s.assume(change.after)
	}
	return change, err
}

// startEdit reads a target's file, which may be broken. As it stands, the edit removes the target.
func (s *Snapshot) startEdit(name string) (edit, error) {
	before, err := s.Named(name)
	canBeRepaired := fault.Is(err, report.ConfigInvalid) && !errors.Is(err, fault.ErrNewer)
	if err != nil && !canBeRepaired {
		return edit{}, err
	}
	file, err := s.inv.ReadTargetFile(name)
	return edit{file: Rewrite{path: s.inv.targetPath(name), before: file}, before: before}, err
}

// ForgetState removes what doctors have left of a target that is gone.
func (inv *Inventory) ForgetState(name string) error {
	return record.Forget(inv.Home, name)
}

// behind returns the targets whose jump host is name, and the names of the files that can't be read.
// It goes by the targets as they were at its first call.
func (s *Snapshot) behind(name string) (found []targets.Target, broken []string, err error) {
	index, err := s.byJump()
	return index.behind[name], index.broken, err
}

type jumpIndex struct {
	behind map[string][]targets.Target
	broken []string
}

func (s *Snapshot) groupByJump() (jumpIndex, error) {
	sound, broken, err := s.all()
	index := jumpIndex{behind: map[string][]targets.Target{}, broken: broken}
	for _, target := range sound {
		index.behind[target.Jump] = append(index.behind[target.Jump], target)
	}
	return index, err
}
