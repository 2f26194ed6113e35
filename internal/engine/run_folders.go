package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spark-remote/spark-remote/internal/action/run/changes"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/report"
)

// A runFolder is state/runs/TARGET/ID. It holds one run's copy of the workspace,
// its artifacts, its proxy's socket and the journal of its apply. It is made
// under the run's lease, so without a live lease it is a dead run's.
type runFolder struct {
	target, id, dir string
}

func (e *Engine) runFolder(target, id string) runFolder {
	return runFolder{target, id, e.Home.Path("state", "runs", target, id)}
}

func (f runFolder) out() string { return filepath.Join(f.dir, "out") }

// remove keeps a folder whose journal is still needed.
func (f runFolder) remove() error {
	if workspace, err := changes.Pending(f.dir); err != nil {
		return err
	} else if workspace != "" {
		return fmt.Errorf("it holds the journal of an apply in %s", fault.Tilde(workspace))
	}
	return changes.RemoveAll(f.dir)
}

func (e *Engine) deadRunFolders() []runFolder {
	var dead []runFolder
	groups, _ := os.ReadDir(e.Home.Path("state", "runs"))
	for _, group := range groups {
		runs, _ := os.ReadDir(e.Home.Path("state", "runs", group.Name()))
		for _, run := range runs {
			if run.IsDir() && !e.Home.Live(run.Name()) {
				dead = append(dead, e.runFolder(group.Name(), run.Name()))
			}
		}
	}
	return dead
}

func (e *Engine) lockWorkspace(workspace string) (unlock func(), err error) {
	return e.Home.Lock("workspaces/" + digest([]byte(workspace)))
}

// rollBack undoes a dead run's apply, if it has one that did not land whole.
func (j *job) rollBack(folder runFolder) error {
	workspace, err := changes.Pending(folder.dir)
	if err != nil || workspace == "" {
		return err
	}
	unlock, err := j.lockWorkspace(workspace)
	if err != nil {
		return err
	}
	defer unlock()
	rolledBack, err := changes.Recover(folder.dir)
	if unfinished, ok := errors.AsType[*changes.Unfinished](err); ok {
		return halfApplied(folder.target, unfinished)
	} else if rolledBack {
		j.result.Checks = append(j.result.Checks, fault.Passed("workspace", "rolled back what a dead run had half applied in %s", fault.Tilde(workspace)))
	}
	return err
}

func halfApplied(target string, unfinished *changes.Unfinished) error {
	failure := fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", target), "an apply in %s could not be wholly undone: %v", fault.Tilde(unfinished.Workspace), unfinished.Cause)
	failure.NeedsHuman = true
	return failure
}

// repairWorkspace keeps a command from being shown half of a dead run's changes.
func (r *guardedRun) repairWorkspace() error {
	for _, folder := range r.deadRunFolders() {
		// A record that can't be read may be about this workspace.
		if workspace, err := changes.Pending(folder.dir); err != nil || workspace != "" && (within(workspace, r.Workspace) || within(r.Workspace, workspace)) {
			if err := r.rollBack(folder); err != nil {
				return err
			}
		}
	}
	return nil
}

// withRunFolders adds to a lane's leftovers the folders of the target's dead
// runs, and those of targets that have been removed. They come last, so that
// nothing still writes in a folder when its turn comes.
type withRunFolders struct {
	lane.Sweeper
	job     *job
	folders map[lane.Leftover]runFolder
}

func (s *withRunFolders) Leftovers(ctx context.Context) ([]lane.Leftover, error) {
	found, err := s.Sweeper.Leftovers(ctx)
	s.folders = map[lane.Leftover]runFolder{}
	for _, folder := range s.job.deadRunFolders() {
		_, missing := os.Lstat(s.job.targetPath(folder.target))
		info, statErr := os.Stat(folder.dir)
		if statErr != nil || folder.target != s.job.result.Target && !errors.Is(missing, fs.ErrNotExist) {
			continue
		}
		leftover := lane.Leftover{ID: "the folder of run " + folder.id, RunID: folder.id, Created: info.ModTime()}
		if workspace, _ := changes.Pending(folder.dir); workspace != "" {
			leftover.ID = "the remains of an apply in " + fault.Tilde(workspace)
		}
		found, s.folders[leftover] = append(found, leftover), folder
	}
	return found, err
}

func (s *withRunFolders) Sweep(ctx context.Context, leftover lane.Leftover) error {
	folder, ours := s.folders[leftover]
	if !ours {
		return s.Sweeper.Sweep(ctx, leftover)
	}
	if err := s.job.rollBack(folder); err != nil {
		return err
	}
	return folder.remove()
}
