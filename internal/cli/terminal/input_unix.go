//go:build unix

package terminal

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// HasPipedInput reports whether a pipe or a file has something to read. It reads nothing.
func HasPipedInput(stdin io.Reader) bool {
	file, isFile := stdin.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return err == nil && info.Mode().IsRegular() && info.Size() > 0
	}
	watched := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}
	_, err = unix.Poll(watched, 0)
	return err == nil && watched[0].Revents&unix.POLLIN != 0
}
