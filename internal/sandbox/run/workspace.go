package run

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

const virtualenvFile = "pyvenv.cfg"

// selection leaves out secrets, but for those that --include names.
func (r *guardedRun) selection() changes.Selection {
	settings := r.job.Policy()
	filter := r.gate.Below(r.Workspace, r.realHome)
	isHidden := r.hiddenBelow(r.Workspace)
	return changes.Selection{
		LeaveOut:      func(name string) bool { return isHidden(name) && !filter.IsPublicBundle(name) },
		HoldsSecret:   filter.HoldsSecret,
		MayHoldSecret: func(name string) bool { return tree.MatchesAny(r.Include, name) },
		MaxBytes:      int64(settings.Run.MaxWorkspaceSize),
	}
}

func (r *guardedRun) copyWorkspace(ctx context.Context, folder runs.Folder) (copied *changes.Copy, err error) {
	r.job.Progress("copying the workspace")
	unlock, err := r.lockWholeWorkspace(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err = os.MkdirAll(folder.Dir, 0o700); err == nil {
		copied, err = changes.Prepare(ctx, r.Workspace, folder.Workspace(), r.selection())
	}
	if err != nil {
		return nil, r.explainCopy(err)
	}
	if r.approved.workspace != "" && r.approved.workspace != copied.Fingerprint() {
		return nil, fault.New(report.ApprovalRequired, r.again(nil),
			"the workspace has changed since the run was approved. Nothing was run")
	}
	for _, name := range copied.LeftOut {
		r.report.LeftOut = append(r.report.LeftOut, r.showName(name))
	}
	if len(r.Include) > 0 {
		r.warnOfIdlePatterns("--include", r.Include, slices.Collect(copied.Names()))
	}
	return copied, nil
}

func (r *guardedRun) explainCopy(err error) error {
	if _, tooLarge := errors.AsType[*changes.TooLarge](err); tooLarge {
		return fault.New(report.PolicyDenied, r.editPolicy(),
			"the workspace is too large to copy, so nothing ran: %v of %v (run.max_workspace_size)",
			err, r.job.Policy().Run.MaxWorkspaceSize)
	}
	return fault.New(report.StateUnavailable, fault.OnClient("df -h %s", fault.Tilde(r.job.Home().Dir)),
		"the workspace could not be copied, so nothing ran: %v", err)
}

// lockWholeWorkspace returns once no apply, live or dead, is half done in the workspace.
func (r *guardedRun) lockWholeWorkspace(ctx context.Context) (unlock func(), err error) {
	home := r.job.Home()
	for {
		if err := r.rollBackDeadRuns(); err != nil {
			return nil, err
		}
		if unlock, err = runs.LockToCopy(ctx, home, r.Workspace); err != nil {
			return nil, err
		}
		// An apply may have died while we waited for the lock.
		if !slices.ContainsFunc(runs.All(home), r.mayHaveHalfApplied) {
			return unlock, nil
		}
		unlock()
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// mayHaveHalfApplied is also true of a record that can't be read.
func (r *guardedRun) mayHaveHalfApplied(folder runs.Folder) bool {
	workspace, err := changes.Pending(folder.Dir)
	return err != nil || (workspace != "" && mounts.Overlap(workspace, r.Workspace))
}

func (r *guardedRun) rollBackDeadRuns() error {
	for _, folder := range runs.Dead(r.job.Home()) {
		if !r.mayHaveHalfApplied(folder) {
			continue
		}
		done, err := folder.RollBack()
		r.job.AddChecks(done...)
		if err != nil {
			return err
		}
	}
	return nil
}

// usesVirtualenv matters because its scripts and editable installs name the workspace by its full path.
func (r *guardedRun) usesVirtualenv(copied *changes.Copy) bool {
	for name := range copied.Names() {
		if path.Base(name) == virtualenvFile {
			return true
		}
	}
	return slices.ContainsFunc(r.mounts, func(mount mounts.Folder) bool {
		_, err := os.Stat(filepath.Join(mount.Real, virtualenvFile))
		return err == nil
	})
}

// unseenPython returns the folder of a virtualenv's Python, such as one of pyenv's, if no mount shows it.
func (r *guardedRun) unseenPython(copied *changes.Copy) string {
	if copied == nil || !backend.Of(r.job.Target().Backend).LocalFolders {
		return ""
	}
	for name := range copied.Names() {
		if path.Base(name) != virtualenvFile {
			continue
		}
		program, err := filepath.EvalSymlinks(filepath.Join(r.Workspace, path.Dir(name), "bin", "python"))
		shows := func(mount mounts.Folder) bool { return mounts.Within(program, mount.Real) }
		isMounted := slices.ContainsFunc(r.mounts, shows)
		if err == nil && !isMounted && !mounts.Within(program, "/usr") && !mounts.Within(program, r.Workspace) {
			return fault.Tilde(filepath.Dir(filepath.Dir(program)))
		}
	}
	return ""
}
