//go:build unix

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/sandbox/forwarder"
)

func writableMount(source, target string) Mount {
	return Mount{Source: source, Target: target, Writable: true, Ours: true}
}

// readOnlyMounts shows each folder at its real path, and at the link by which the target names it.
// It leaves out a path that another mount already shows.
func readOnlyMounts(folders []mounts.Folder) []Mount {
	var wanted, kept []Mount
	for _, folder := range folders {
		wanted = append(wanted, Mount{Source: folder.Real, Target: folder.Real})
		if !mounts.Within(folder.Named, "/usr") {
			wanted = append(wanted, Mount{Source: folder.Real, Target: folder.Named})
		}
	}
	slices.SortFunc(wanted, func(a, b Mount) int { return len(a.Target) - len(b.Target) })
	for _, mount := range wanted {
		if !slices.ContainsFunc(kept, func(outer Mount) bool { return mounts.Within(mount.Target, outer.Target) }) {
			kept = append(kept, mount)
		}
	}
	return kept
}

// canBeAlias keeps one writable mount out of another, where a link could redirect it.
func canBeAlias(path string) bool {
	taken := []string{workspaceDir, outDir, cacheDir, forwarder.SocketDir}
	overlaps := func(dir string) bool { return mounts.Overlap(path, dir) }
	return filepath.IsAbs(path) && path != "/tmp" && !slices.ContainsFunc(taken, overlaps)
}

// toolPath tells the supervisor which folders of the caller's PATH lie in a mount.
func (j *Job) toolPath() []lane.Variable {
	if slices.ContainsFunc(j.command.Env, func(v lane.Variable) bool { return v.Name == "PATH" }) {
		return nil
	}
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !slices.ContainsFunc(j.command.Mounts, func(m mounts.Folder) bool {
			return mounts.Within(dir, m.Named) || mounts.Within(dir, m.Real)
		})
	})
	if len(folders) == 0 {
		return nil
	}
	return []lane.Variable{{Name: "sr_tools", Value: strings.Join(folders, ":")}}
}
