// Package textfile reads files as people and their editors really save them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the bytes of a regular file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	// Opening a named pipe would wait for ever, so look first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	// O_NONBLOCK means nothing to a regular file. It spares the four calls in which Go would set and clear it.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data bytes.Buffer
	if info.Size() <= limit {
		data.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
			return nil, err
		}
	}
	if max(info.Size(), int64(data.Len())) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", path, limit>>10)
	}
	return data.Bytes(), nil
}

// Clean turns UTF-8, or UTF-16 with a byte order mark, into UTF-8 whose lines end in \n.
// Line numbers stay as they were. Bytes that are not UTF-8 stay too, for the caller's parser to name.
func Clean(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if bytes.HasSuffix(data, []byte("\uFFFD")) {
		return nil, errors.New("the file ends in half a character, as when UTF-8 is added to UTF-16; save it as UTF-8")
	}
	const mark = "\uFEFF"
	data = bytes.TrimLeft(data, mark)
	// Joining two files leaves the second one's mark at the start of a line.
	for _, ending := range []string{"\r\r\n", "\r\n", "\r", "\n" + mark} {
		if bytes.Contains(data, []byte(ending)) {
			data = bytes.ReplaceAll(data, []byte(ending), []byte("\n"))
		}
	}
	if at := bytes.IndexByte(data, 0); at >= 0 {
		const causes = "the file is binary, in mixed encodings, or UTF-16 without a byte order mark"
		return nil, fmt.Errorf("line %d holds a NUL byte, so %s; save it as UTF-8", LineAt(data, at), causes)
	}
	return data, nil
}

// LineAt is the number, from 1, of the line that holds the byte at offset.
func LineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:offset], []byte("\n"))
}

// ExpandHome replaces a leading ~ in a path with the user's home folder.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}
