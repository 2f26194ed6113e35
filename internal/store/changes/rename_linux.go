package changes

import (
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// renameNew fails with fs.ErrExist rather than replace anything.
func renameNew(root *os.Root, from, to string) error {
	fromDir, err := openFile(root, path.Dir(from))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := openFile(root, path.Dir(to))
	if err != nil {
		return err
	}
	defer toDir.Close()
	switch err := unix.Renameat2(int(fromDir.Fd()), path.Base(from), int(toDir.Fd()), path.Base(to), unix.RENAME_NOREPLACE); err {
	case nil:
		return nil
	case unix.EINVAL, unix.ENOSYS: // such as on NFS
		return renameIfFree(root, from, to)
	default:
		return &fs.PathError{Op: "rename", Path: to, Err: err}
	}
}
