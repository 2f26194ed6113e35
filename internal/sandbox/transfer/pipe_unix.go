//go:build unix

package transfer

import (
	"io/fs"
	"syscall"
)

func makePipe(path string) error {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return nil
}
