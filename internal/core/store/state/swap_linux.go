package state

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// swapFile is WriteFile for a private file that is written often, and only under its lock. It overwrites a spare
// file and exchanges the two, which saves the file system from making and freeing one each time.
func swapFile(path string, data []byte) error {
	spare := SparePath(path)
	if err := overwrite(spare, data); err != nil {
		os.Remove(spare)
		return WriteFile(path, data, 0o600)
	}
	err := unix.Renameat2(unix.AT_FDCWD, spare, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE)
	if err != nil { // There is no such file yet, or the file system can't exchange.
		err = os.Rename(spare, path)
	}
	if err == nil {
		err = SyncDir(filepath.Dir(path))
	}
	return Unavailable(path, err)
}

func overwrite(path string, data []byte) error {
	writers <- struct{}{}
	defer func() { <-writers }()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	var status unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &status); err != nil {
		return err
	}
	if status.Nlink != 1 {
		return errors.New("another name, as of a backup, has the same file")
	}
	if isOpenElsewhere(file) {
		return errors.New("a reader, which takes no lock, still has the file")
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(data))); err != nil {
		return err
	}
	return file.Sync()
}

// isOpenElsewhere asks for a write lease, which Linux grants only on a file that nobody else has open.
func isOpenElsewhere(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return errors.Is(err, unix.EAGAIN)
}
