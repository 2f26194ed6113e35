//go:build unix

package changes

import (
	"io/fs"
	"os"
	"path"
	"syscall"
)

// inheritAccess gives a staged entry the group and the ACL of the file that it replaces.
// A new entry gets what its folder would give it. Root also keeps the owner.
func inheritAccess(root *os.Root, name, place string) error {
	staged, err := root.Lstat(place)
	if err != nil {
		return err
	}
	model, err := root.Lstat(name)
	replaces := err == nil && model.Mode().Type() == staged.Mode().Type()
	for !replaces && (err != nil || !model.IsDir()) {
		if name == "." {
			return err
		}
		name = path.Dir(name)
		model, err = root.Lstat(name)
	}
	owner := model.Sys().(*syscall.Stat_t)
	sharesGroup := model.IsDir() && model.Mode()&fs.ModeSetgid != 0
	var groupErr error
	if os.Geteuid() == 0 {
		groupErr = root.Lchown(place, int(owner.Uid), int(owner.Gid))
	} else if (replaces || sharesGroup) && owner.Gid != staged.Sys().(*syscall.Stat_t).Gid {
		groupErr = root.Lchown(place, -1, int(owner.Gid))
	}
	if staged.Mode()&fs.ModeSymlink != 0 {
		return nil
	}
	mode, err := inheritACL(root, name, place, replaces, staged.Mode())
	if err != nil {
		return err
	}
	if groupErr != nil && replaces {
		// The group's rights must not pass to another group.
		mode &^= 0o070 &^ (mode & 0o007 << 3)
	}
	if sharesGroup && staged.IsDir() {
		mode |= fs.ModeSetgid
	}
	if mode == staged.Mode() {
		return nil
	}
	return root.Chmod(place, mode)
}
