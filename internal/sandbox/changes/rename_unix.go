//go:build linux || darwin

package changes

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/spark-remote/spark-remote/internal/tree"
)

// renameNew fails with fs.ErrExist rather than replace anything.
func renameNew(root *os.Root, from, to string) error {
	err := renameWith(root, from, to, noReplaceFlag)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // such as on NFS
		return renameIfFree(root, from, to)
	}
	return err
}

// exchange makes two entries trade places in one step.
func exchange(root *os.Root, a, b string) error { return renameWith(root, a, b, exchangeFlag) }

func renameWith(root *os.Root, from, to string, flag renameFlag) error {
	fromDir, err := tree.Open(root, path.Dir(from))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := tree.Open(root, path.Dir(to))
	if err != nil {
		return err
	}
	defer toDir.Close()
	if err := renameAt(int(fromDir.Fd()), path.Base(from), int(toDir.Fd()), path.Base(to), flag); err != nil {
		return &fs.PathError{Op: "rename", Path: to, Err: err}
	}
	return nil
}
