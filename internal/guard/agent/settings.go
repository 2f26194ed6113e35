package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const (
	maxSettings   = 64 << 20
	byteOrderMark = "\ufeff"
)

// A settingsFile is one of the user's files. Edits change only its text, and no more of that than they must.
type settingsFile struct {
	path, text string
	exists     bool
	mark       string // its byte order mark
	original   string
}

func readSettings(path string) (settingsFile, error) {
	file := settingsFile{path: path}
	data, err := textfile.Read(path, maxSettings)
	if _, linkErr := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && linkErr != nil {
		return file, nil
	}
	if err != nil {
		return file, textfile.Unreadable(path, err)
	}
	file.exists = true
	file.text = strings.TrimPrefix(string(data), byteOrderMark)
	file.mark = string(data[:len(data)-len(file.text)])
	file.original = file.text
	if !utf8.ValidString(file.text) || strings.Contains(file.text, "\x00") {
		return file, file.errorAt(1, "it is not UTF-8 text; save it as that")
	}
	return file, nil
}

func (f settingsFile) errorAt(line int, format string, args ...any) error {
	place := fault.Tilde(f.path)
	if line > 0 {
		place += fmt.Sprint(":", line)
	}
	return fault.New(report.ConfigInvalid, fault.Edit(f.path),
		"%s: %s. Nothing was changed", place, fmt.Sprintf(format, args...))
}

// withEndings gives new text the file's own line breaks.
func (f settingsFile) withEndings(text string) string {
	if strings.Contains(f.original, "\r\n") {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// save keeps the file's owner, which matters under sudo. What is new belongs to the owner of the folder above it.
func (f settingsFile) save() error {
	written := []string{f.path}
	owner, err := os.Stat(f.path)
	for path := f.path; errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path); {
		path = filepath.Dir(path)
		if owner, err = os.Stat(path); err != nil {
			written = append(written, path)
		}
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(f.path), 0o700)
	}
	if err != nil {
		return state.Unavailable(f.path, err)
	}
	if err := state.WriteFile(f.path, []byte(f.mark+f.text), 0o600); err != nil {
		return err
	}
	for _, path := range written {
		if err := giveTo(owner, path); err != nil {
			return state.Unavailable(path, err)
		}
	}
	return nil
}
