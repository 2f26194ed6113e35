package run

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/guard/marks"
	"github.com/spark-remote/spark-remote/internal/sandbox/artifacts"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

func (r *guardedRun) artifactRules(to string) artifacts.Rules {
	limits := r.job.Policy().Run
	rules := artifacts.Rules{
		MaxBytes:          int64(limits.MaxArtifactSize),
		MaxCount:          limits.MaxArtifacts,
		Protected:         r.protectedBelow(to),
		Mask:              r.mask,
		AcceptsExecutable: r.report.Applied,
	}
	if r.Overwrite {
		rules.Replaceable = r.isEarlierArtifact(to)
	}
	return rules
}

// isEarlierArtifact tells what a run put in a folder from the user's own files.
func (r *guardedRun) isEarlierArtifact(folder string) func(name string) bool {
	reader := marks.NewReader(r.job.Home())
	return func(name string) bool { return reader.IsUnedited(path.Join(filepath.ToSlash(folder), name)) }
}

// gatherArtifacts adds what --artifact names to what the command wrote under $OUT.
// After a failure it takes only what the command changed, since an older report could pass for this run's.
func (r *guardedRun) gatherArtifacts(ctx context.Context, folder runs.Folder, diff *changes.Diff) error {
	if len(r.Artifacts) == 0 {
		return nil
	}
	written := map[string]bool{}
	for _, name := range diff.Written() {
		written[name] = true
	}
	var old []string
	wanted := func(name string) bool {
		matches := tree.MatchesAny(r.Artifacts, name)
		if matches && r.report.ExitCode != 0 && !written[name] {
			old = append(old, name)
			return false
		}
		return matches
	}
	taken, skipped, err := artifacts.Gather(ctx, folder.Workspace(), folder.Out(), wanted, r.artifactRules(r.Out))
	if err != nil {
		return r.explainPull(err)
	}
	if len(skipped) > 0 {
		first := r.showName(skipped[0])
		r.job.AddChecks(fault.Warned("artifact", fault.Ours("run --help"),
			"only plain files come back, so --artifact passed over %d, such as %s", len(skipped), first))
	}
	if len(old) > 0 {
		r.job.AddChecks(fault.Warned("unchanged", r.again(nil),
			"the command failed without changing %s, so --artifact passed over %d", r.showName(old[0]), len(old)))
	}
	r.warnOfIdlePatterns("--artifact", r.Artifacts, slices.Concat(taken, skipped, old))
	return nil
}

// pullArtifacts sends them all to a folder of this run's if a name is taken,
// so that they are neither lost nor taken for the old ones.
func (r *guardedRun) pullArtifacts(ctx context.Context, folder runs.Folder) error {
	err := r.pullInto(ctx, folder, "")
	refusal, refused := errors.AsType[*artifacts.Refusal](err)
	if !refused || !refusal.Taken {
		return r.explainPull(err)
	}
	aside := "run-" + r.job.RunID()[:12]
	if err := r.pullInto(ctx, folder, aside); err != nil {
		return r.explainPull(err)
	}
	shown := fault.Tilde(filepath.Join(r.Out, aside))
	next, advice := fault.OnClient("ls -lR %s", shown), "Only an unedited artifact is ever replaced, and that is none"
	if r.isEarlierArtifact(r.Out)(refusal.Name) && !r.Overwrite {
		next, advice = r.again(func(o *Options) { o.Overwrite = true }), "--overwrite replaces earlier artifacts"
	}
	return fault.New(report.WorkspaceConflict, next,
		"%v, so this run's are in %s%s. %s", refusal, shown, r.untouched(), advice)
}

// explainPull passes nil on.
func (r *guardedRun) explainPull(err error) error {
	if unfinished, ok := errors.AsType[*changes.Unfinished](err); ok {
		return runs.HalfApplied(r.job.Name(), unfinished)
	}
	switch refusal, refused := errors.AsType[*artifacts.Refusal](err); {
	case err == nil:
		return nil
	case !refused || refusal.Taken:
		return fault.New(report.StateUnavailable, inspectFolder(filepath.Dir(r.Out)),
			"no artifact was pulled: %v%s", err, r.untouched())
	case refusal.Name == "":
		return fault.New(report.PolicyDenied, r.editPolicy(),
			"no artifact was pulled: %v (run.max_artifacts and run.max_artifact_size in policy.toml)%s",
			err, r.untouched())
	}
	without := r.again(func(o *Options) { o.Out, o.Artifacts, o.Overwrite = "", nil, false })
	return fault.New(report.PolicyDenied, without,
		"no artifact was pulled: %v; only plain files and folders come back%s", err, r.untouched())
}

func (r *guardedRun) checkArtifacts(ctx context.Context, folder runs.Folder, to string) (*artifacts.Set, error) {
	return artifacts.Check(ctx, folder.Out(), to, r.artifactRules(to))
}

func (r *guardedRun) pullInto(ctx context.Context, folder runs.Folder, below string) error {
	home, to := r.job.Home(), filepath.Join(r.Out, below)
	unlock, err := runs.LockToChange(ctx, home, to)
	if err != nil {
		return err
	}
	defer unlock()
	set, err := r.checkArtifacts(ctx, folder, to)
	if err != nil {
		return err
	}
	// A file that is there already keeps the mark that it has, and gets none if it is the user's.
	if err := marks.Add(home, to, set.New()); err != nil {
		return err
	}
	if err := set.Pull(ctx, folder.Dir); err != nil {
		return err
	}
	// If this fails, the first marks still cover the files.
	marks.Add(home, to, set.New())
	for _, file := range set.Files {
		file.Path = r.showName(path.Join(below, file.Path))
		r.report.Artifacts = append(r.report.Artifacts, file)
	}
	return nil
}
