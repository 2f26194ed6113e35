//go:build unix

package agent

import (
	"io/fs"
	"os"
	"syscall"
)

// giveTo makes the owner of another file own a path.
func giveTo(owner fs.FileInfo, path string) error {
	now, err := os.Stat(path)
	if err != nil {
		return err
	}
	was, is := owner.Sys().(*syscall.Stat_t), now.Sys().(*syscall.Stat_t)
	if was.Uid == is.Uid && was.Gid == is.Gid {
		return nil
	}
	err = os.Chown(path, int(was.Uid), int(was.Gid))
	if os.Geteuid() != 0 { // only root can give a file away
		return nil
	}
	return err
}
