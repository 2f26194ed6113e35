//go:build unix

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/sandbox/forwarder"
)

func writableMount(source, target string) Mount {
	return Mount{Source: source, Target: target, Writable: true, Ours: true}
}

// readOnlyMounts shows each folder at its real path, and at the link by which the target names it.
// It leaves out a path that another mount already shows. A file in place of a folder is a cover: it hides the file
// that it names.
func readOnlyMounts(folders []mounts.Folder) []Mount {
	var wanted, kept []Mount
	var covers []mounts.Folder
	for _, folder := range folders {
		if info, err := os.Stat(folder.Real); err == nil && info.Mode().IsRegular() {
			covers = append(covers, folder)
			continue
		}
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
	return append(kept, coverMounts(kept, covers)...)
}

// coverMounts puts each cover wherever a mount shows its file.
func coverMounts(shown []Mount, covers []mounts.Folder) (all []Mount) {
	for _, cover := range covers {
		for _, mount := range shown {
			if inside, isShown := mount.Shows(cover.Named); isShown && !isShutAway(cover.Named, mount.Source) {
				all = append(all, Mount{Source: cover.Real, Target: inside, Ours: true})
			}
		}
	}
	return all
}

// Shows returns the place in the sandbox of a path that lies below the mount's source.
func (m Mount) Shows(path string) (inside string, isBelow bool) {
	rest, isBelow := strings.CutPrefix(path, m.Source+"/")
	return filepath.Join(m.Target, rest), isBelow
}

// isShutAway reports whether a folder on the way from top to a file is closed to root's sandbox.
// Bubblewrap could mount nothing there.
func isShutAway(file, top string) bool {
	for dir := filepath.Dir(file); os.Geteuid() == 0 && mounts.Within(dir, top); dir = filepath.Dir(dir) {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) == nil && stat.Uid != Nobody && stat.Gid != Nobody && stat.Mode&0o001 == 0 {
			return true
		}
	}
	return false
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
