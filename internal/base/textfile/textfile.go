// Package textfile reads files as people and their editors really save them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf16"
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
	file, err := os.Open(path)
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

// Clean turns UTF-8 or UTF-16, with or without a byte order mark and with any
// kind of line ending, into UTF-8 with \n. Line numbers stay as they were.
func Clean(data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return nil, errors.New("the file is UTF-16 with a stray byte, as when UTF-8 is appended to it; save it as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	const mark = "\uFEFF"
	for bytes.HasPrefix(data, []byte(mark)) {
		data = data[len(mark):]
	}
	// A mark after a line break is what joining two files leaves behind.
	for _, ending := range []string{"\r\r\n", "\r\n", "\r", "\n" + mark} {
		if bytes.Contains(data, []byte(ending)) {
			data = bytes.ReplaceAll(data, []byte(ending), []byte("\n"))
		}
	}
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return nil, fmt.Errorf("line %d holds a NUL byte, so the file is binary or in mixed encodings; save it as UTF-8", LineAt(data, at))
	}
	return data, nil
}

func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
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
