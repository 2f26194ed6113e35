package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

// maxCovered bounds the secret files in a run's mounts, since each one takes a mount of its own.
const maxCovered = 200

// coveredMounts returns the target's mounts, and an empty file to mount over each secret file in them.
func (r *guardedRun) coveredMounts(ctx context.Context, folder runs.Folder) ([]mounts.Folder, error) {
	secrets, err := r.mountedSecrets(ctx)
	if err != nil {
		return nil, err
	}
	if len(secrets) == 0 {
		return r.mounts, nil
	}
	if len(secrets) > maxCovered {
		return nil, fault.New(report.PolicyDenied, fault.Ours("show %s", r.job.Name()),
			"the mounts hold over %d secret files, such as %s; mount only the folders that the command needs",
			maxCovered, r.showName(fault.Tilde(secrets[0])))
	}
	empty := filepath.Join(folder.Dir, "empty")
	err = cmp.Or(os.MkdirAll(folder.Dir, 0o700), os.WriteFile(empty, nil, 0o600), os.Chmod(empty, 0o444))
	if err != nil {
		return nil, state.Unavailable(empty, err)
	}
	all := slices.Clone(r.mounts)
	var shown []string
	for _, secret := range secrets {
		all = append(all, mounts.Folder{Named: secret, Real: empty})
		shown = append(shown, r.showName(fault.Tilde(secret)))
	}
	r.job.AddChecks(fault.Passed("covered", "these look secret, so the command sees them empty: %s",
		excerpt.List(shown, 5)))
	return all, nil
}

// mountedSecrets returns real paths, in order.
func (r *guardedRun) mountedSecrets(ctx context.Context) (secrets []string, err error) {
	for _, mount := range r.mounts {
		filter := r.gate.Below(mount.Real, r.realHome)
		for name := range tree.OwnFiles(mount.Real) {
			if ctx.Err() != nil { // A data set may have millions of files.
				return nil, ctx.Err()
			}
			if filter.LeavesOut(name) || isGitConfigWithSecret(mount.Real, name) {
				secrets = append(secrets, filepath.Join(mount.Real, name))
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets), nil
}
