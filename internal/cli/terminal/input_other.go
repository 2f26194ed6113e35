//go:build !unix

package terminal

import (
	"io"
	"os"
)

// HasPipedInput reports whether stdin is a pipe or a file. It may be empty.
func HasPipedInput(stdin io.Reader) bool {
	file, isFile := stdin.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0
}
