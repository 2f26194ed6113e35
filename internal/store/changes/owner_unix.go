//go:build unix

package changes

import (
	"os"
	"path"
	"syscall"
)

// inheritOwner gives a staged entry the owner of what it replaces, else of the
// nearest folder, so that root does not take over a user's files. Only root can
// do so; for anyone else the entry is theirs, as if they had saved it.
func inheritOwner(root *os.Root, name, place string) {
	if os.Geteuid() != 0 {
		return
	}
	info, err := root.Lstat(name)
	for err != nil && name != "." {
		name = path.Dir(name)
		info, err = root.Lstat(name)
	}
	if err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		root.Lchown(place, int(owner.Uid), int(owner.Gid))
	}
}
