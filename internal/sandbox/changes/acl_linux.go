package changes

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/tree"
)

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
)

// inheritACL gives a staged entry the ACL of the file that it replaces, or else the
// default ACL of its folder. It returns the mode that the entry should have.
func inheritACL(root *os.Root, model, place string, replaces bool, mode fs.FileMode) (fs.FileMode, error) {
	source := defaultACL
	if replaces {
		source = accessACL
	}
	acl, err := readACL(root, model, source)
	if err != nil {
		return 0, err
	}
	staged, err := tree.Open(root, place)
	if err != nil {
		return 0, err
	}
	defer staged.Close()
	if mode.IsDir() {
		err = writeACL(staged, defaultACL, acl)
	}
	if err := errors.Join(err, writeACL(staged, accessACL, acl)); err != nil || acl == nil {
		return mode, err
	}
	// Writing an ACL sets the permission bits too.
	info, err := staged.Stat()
	switch {
	case err != nil:
		return 0, err
	case replaces:
		return mode, staged.Chmod(mode)
	case mode&0o100 == 0:
		mode = info.Mode() &^ 0o111
		return mode, staged.Chmod(mode)
	}
	return info.Mode(), nil
}

func hasNoACL(err error) bool { return err == unix.ENODATA || err == unix.ENOTSUP }

func readACL(root *os.Root, name, kind string) ([]byte, error) {
	file, err := tree.Open(root, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := unix.Fgetxattr(int(file.Fd()), kind, nil)
	if hasNoACL(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	acl := make([]byte, size)
	_, err = unix.Fgetxattr(int(file.Fd()), kind, acl)
	return acl, err
}

// writeACL with no ACL removes the one that the staging folder may have handed down.
func writeACL(file *os.File, kind string, acl []byte) error {
	if acl != nil {
		return unix.Fsetxattr(int(file.Fd()), kind, acl, 0)
	}
	if err := unix.Fremovexattr(int(file.Fd()), kind); !hasNoACL(err) {
		return err
	}
	return nil
}
