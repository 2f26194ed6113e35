// Package runs keeps the local folder of each guarded run, and repairs what a dead
// run left half done.
package runs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/report"
)

// A Folder is state/runs/TARGET/ID. It holds one run's copy of the workspace, its
// artifacts, its proxy's socket and the journal of its apply. It is made under
// the run's lease, so a folder with no live lease belongs to a dead run.
type Folder struct {
	Target, ID, Dir string
	home            state.Home
}

// For names a run's folder. It creates nothing.
func For(home state.Home, target, id string) Folder {
	return Folder{Target: target, ID: id, Dir: home.Path("state", "runs", target, id), home: home}
}

// Dead returns the folders of all dead runs.
func Dead(home state.Home) []Folder {
	return slices.DeleteFunc(All(home), func(f Folder) bool { return home.Live(f.ID) })
}

// All returns the folders of all runs, live or dead.
func All(home state.Home) []Folder {
	var all []Folder
	groups, _ := os.ReadDir(home.Path("state", "runs"))
	for _, group := range groups {
		runs, _ := os.ReadDir(home.Path("state", "runs", group.Name()))
		for _, run := range runs {
			if run.IsDir() {
				all = append(all, For(home, group.Name(), run.Name()))
			}
		}
	}
	return all
}

// Workspace is the copy that the command works on.
func (f Folder) Workspace() string { return filepath.Join(f.Dir, "workspace") }

// Out is where the command leaves its artifacts.
func (f Folder) Out() string { return filepath.Join(f.Dir, "out") }

// Remove deletes the folder, unless its journal is still needed.
func (f Folder) Remove() error {
	workspace, err := changes.Pending(f.Dir)
	if err != nil {
		return err
	}
	if workspace != "" {
		return fmt.Errorf("it holds the journal of an apply in %s", fault.Tilde(workspace))
	}
	return changes.RemoveAll(f.Dir)
}

// RollBack undoes a dead run's apply, if that did not land whole. If it undid
// anything, it returns a check that says so.
func (f Folder) RollBack() ([]report.Check, error) {
	workspace, err := changes.Pending(f.Dir)
	if err != nil || workspace == "" {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), rollBackPatience)
	defer cancel()
	unlock, err := LockToChange(ctx, f.home, workspace)
	if err != nil {
		return nil, err
	}
	defer unlock()
	rolledBack, err := changes.Recover(f.Dir)
	if unfinished, ok := errors.AsType[*changes.Unfinished](err); ok {
		return nil, HalfApplied(f.Target, unfinished)
	}
	if !rolledBack {
		return nil, err
	}
	done := fault.Passed("workspace", "rolled back what a dead run had half applied in %s", fault.Tilde(workspace))
	return []report.Check{done}, err
}

// HalfApplied is the error for an apply that could be neither finished nor undone.
func HalfApplied(target string, unfinished *changes.Unfinished) error {
	failure := fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", target),
		"an apply in %s could not be wholly undone: %v", fault.Tilde(unfinished.Workspace), unfinished.Cause)
	failure.NeedsHuman = true
	return failure
}
