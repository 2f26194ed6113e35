package run

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/action/run/artifacts"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/store/changes"
	"github.com/spark-remote/spark-remote/internal/store/runs"
	"github.com/spark-remote/spark-remote/report"
)

// collect lists the changes, pulls the artifacts and applies the changes. Artifacts are
// pulled even after a failure, because they may explain it. Changes are applied last,
// so any earlier error leaves the workspace untouched.
func (r *guardedRun) collect(ctx context.Context, folder runs.Folder, copied *changes.Copy) error {
	diff, err := r.listChanges(ctx, copied)
	if err == nil && r.Out != "" {
		err = r.pullArtifacts(ctx, folder)
	}
	if status := r.report.ExitCode; status != 0 {
		if err != nil {
			r.job.AddChecks(fault.Warned("results", fault.From(err).Next, "%s", r.clean(err.Error())))
		}
		failure := fault.New(report.CommandFailed, r.again(nil), "the command exited with status %d%s", status, r.untouched())
		failure.NeedsHuman = false
		if status == 127 {
			failure.Details = []string{"Status 127 usually means that the sandbox has no such program."}
		}
		return failure
	}
	if err != nil || !r.Apply {
		return err
	}
	return r.apply(ctx, folder, diff)
}

func (r *guardedRun) listChanges(ctx context.Context, copied *changes.Copy) (*changes.Diff, error) {
	if copied == nil {
		return nil, nil
	}
	diff, err := copied.Diff(ctx)
	if err != nil {
		return nil, fault.New(report.StateUnavailable, r.again(nil),
			"the command's changes could not be read: %v%s", err, r.untouched())
	}
	r.report.Changes = diff.List()
	for i, change := range r.report.Changes {
		r.report.Changes[i].Path = r.showName(change.Path)
	}
	return diff, nil
}

// showName quotes a name that has a line break, a control code or a broken
// character, rather than drop them and have it pass for another.
func (r *guardedRun) showName(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name || strings.TrimSpace(name) != name {
		return r.clean(strconv.Quote(r.mask(name)))
	}
	return r.clean(name)
}

func (r *guardedRun) apply(ctx context.Context, folder runs.Folder, diff *changes.Diff) error {
	unlock, err := runs.LockWorkspace(r.job.Home(), r.Workspace)
	if err != nil {
		return err
	}
	defer unlock()
	rules := changes.Rules{MaxBytes: int64(r.job.Policy().Run.MaxApplySize), Protected: r.protectedBelow(r.Workspace)}
	if err := diff.Apply(ctx, rules, folder.Dir); err != nil {
		return r.explainApply(err)
	}
	r.report.Applied = true
	return nil
}

// explainApply gives a failed apply its code and its next command.
func (r *guardedRun) explainApply(err error) error {
	if unfinished, ok := errors.AsType[*changes.Unfinished](err); ok {
		return runs.HalfApplied(r.job.Name(), unfinished)
	}
	if _, ok := errors.AsType[*changes.Conflict](err); ok {
		return fault.New(report.WorkspaceConflict, r.again(nil), "nothing was applied: %v", err)
	}
	refusal, refused := errors.AsType[*changes.Refusal](err)
	switch {
	case !refused:
		return fault.New(report.StateUnavailable, inspectFolder(r.Workspace), "nothing was applied: %v", err)
	case refusal.Path == "":
		return fault.New(report.PolicyDenied, r.editPolicy(),
			"nothing was applied: %v (run.max_apply_size in policy.toml)", err)
	}
	return fault.New(report.PolicyDenied, r.again(func(o *Options) { o.Apply = false }),
		"nothing was applied: %v; have the command leave that path as it was", err)
}

func inspectFolder(path string) report.Next {
	return fault.OnClient("df -h %[1]s; ls -ld %[1]s", fault.Tilde(path))
}

func (r *guardedRun) editPolicy() report.Next { return fault.Edit(r.job.Home().Path("policy.toml")) }

// pullArtifacts never replaces a file. If a name is taken, all of them go to a
// folder of this run's, so that they are neither lost nor taken for the old ones.
func (r *guardedRun) pullArtifacts(ctx context.Context, folder runs.Folder) error {
	err := r.pullInto(ctx, folder, "")
	refusal, refused := errors.AsType[*artifacts.Refusal](err)
	if refused && refusal.Taken {
		aside := "run-" + r.job.RunID()[:12]
		err = r.pullInto(ctx, folder, aside)
		if err == nil {
			shown := fault.Tilde(filepath.Join(r.Out, aside))
			return fault.New(report.WorkspaceConflict, fault.OnClient("ls -lR %s", shown),
				"%v, so this run's are in %s%s", refusal, shown, r.untouched())
		}
	}
	switch {
	case err == nil:
		return nil
	case !refused || refusal.Taken:
		return fault.New(report.StateUnavailable, inspectFolder(filepath.Dir(r.Out)),
			"no artifact was pulled: %v%s", err, r.untouched())
	case refusal.Name == "":
		return fault.New(report.PolicyDenied, fault.Edit(r.job.Home().Path("policy.toml")),
			"no artifact was pulled: %v (run.max_artifacts and run.max_artifact_size in policy.toml)%s", err, r.untouched())
	}
	return fault.New(report.PolicyDenied, r.again(func(o *Options) { o.Out = "" }),
		"no artifact was pulled: %v; only plain files and folders come back%s", err, r.untouched())
}

func (r *guardedRun) pullInto(ctx context.Context, folder runs.Folder, below string) error {
	to := filepath.Join(r.Out, below)
	set, err := artifacts.Check(ctx, folder.Out(), to, artifacts.Rules{
		MaxBytes: int64(r.job.Policy().Run.MaxArtifactSize), MaxCount: r.job.Policy().Run.MaxArtifacts,
		Protected: r.protectedBelow(to),
	})
	// The gate hears first, so that no artifact is ever there without its mark.
	if err == nil {
		err = r.markUntrusted(to, set.Files)
	}
	if err == nil {
		err = set.Pull(ctx)
	}
	if err != nil {
		return err
	}
	for _, file := range set.Files {
		file.Path = r.showName(path.Join(below, file.Path))
		r.report.Artifacts = append(r.report.Artifacts, file)
	}
	return nil
}
