package run

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/report"
)

// collect lists the changes, pulls the artifacts and applies the changes. Artifacts are
// pulled even after a failure, because they may explain it. They are checked before any
// change lands, so a refusal leaves the workspace untouched.
func (r *guardedRun) collect(ctx context.Context, folder runs.Folder, copied *changes.Copy) error {
	diff, err := r.listChanges(ctx, copied)
	if err == nil {
		err = r.gatherArtifacts(ctx, folder, diff)
	}
	if err == nil && r.Out != "" {
		err = r.screenArtifacts(ctx, folder)
	}
	if err == nil && r.Apply && r.report.ExitCode == 0 && r.Out != "" && mounts.Overlap(r.Out, r.Workspace) {
		return cmp.Or(r.applyThenPull(ctx, folder, diff), r.explainWithheld())
	}
	if err == nil && r.Out != "" {
		err = r.pullArtifacts(ctx, folder)
	}
	if r.report.ExitCode != 0 {
		if err := cmp.Or(err, r.explainWithheld()); err != nil {
			r.job.AddChecks(fault.Warned("results", fault.From(err).Next, "%s", r.clean(err.Error())))
		}
		return r.explainStatus(copied)
	}
	if err == nil && r.Apply {
		err = r.apply(ctx, folder, diff)
	}
	return cmp.Or(err, r.explainWithheld())
}

// applyThenPull is for artifacts that land in the workspace, which would else pass for someone's edits.
func (r *guardedRun) applyThenPull(ctx context.Context, folder runs.Folder, diff *changes.Diff) error {
	if _, err := r.checkArtifacts(ctx, folder, r.Out); err != nil {
		return r.pullArtifacts(ctx, folder) // It explains the refusal, or puts them aside.
	}
	applyErr := r.apply(ctx, folder, diff)
	if fault.Is(applyErr, report.CleanupUnconfirmed) {
		return applyErr // Its journal must stay.
	}
	if now, err := realFolder("--out", r.Out, false); err != nil || now != r.Out {
		return cmp.Or(applyErr, error(fault.New(report.WorkspaceConflict, fault.Ours("run --help"),
			"no artifact was pulled, since the command put a link or a file in place of %s", fault.Tilde(r.Out))))
	}
	return cmp.Or(applyErr, r.pullArtifacts(ctx, folder))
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
	unlock, err := runs.LockToChange(ctx, r.job.Home(), r.Workspace)
	if err != nil {
		return err
	}
	defer unlock()
	rules := changes.Rules{
		MaxBytes:  int64(r.job.Policy().Run.MaxApplySize),
		Protected: r.protectedBelow(r.Workspace),
		Leaks:     r.leakRule(folder),
	}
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
