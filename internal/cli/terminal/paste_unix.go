//go:build unix

package terminal

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// restOfPaste reads until the terminal has been quiet for a moment.
func restOfPaste(in *os.File) string {
	const quiet, limit = 300 * time.Millisecond, 64 << 10
	descriptor := int(in.Fd())
	// In its usual mode, a terminal holds back a last line that has no newline.
	modes, err := term.MakeRaw(descriptor)
	if err != nil {
		return ""
	}
	defer term.Restore(descriptor, modes)
	var rest []byte
	buffer := make([]byte, 4096)
	for {
		// macOS can't poll a terminal.
		var watched unix.FdSet
		watched.Set(descriptor)
		ready, err := unix.Select(descriptor+1, &watched, nil, nil, new(unix.NsecToTimeval(int64(quiet))))
		if err == unix.EINTR {
			continue
		}
		if err != nil || ready == 0 {
			return string(rest)
		}
		n, err := in.Read(buffer)
		if err != nil {
			return string(rest)
		}
		rest = append(rest, buffer[:min(n, limit-len(rest))]...)
	}
}
