package textfile

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// A Place is a line of a file, or with Line 0 the whole file.
type Place struct {
	Path string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return fault.Tilde(p.Path)
	}
	return fmt.Sprintf("%s:%d", fault.Tilde(p.Path), p.Line)
}

// Errorf is a config_invalid error about what stands at the place.
func (p Place) Errorf(format string, args ...any) error {
	return fault.New(report.ConfigInvalid, fault.Edit(p.Path), "%s: %s", p, fmt.Sprintf(format, args...))
}

// Load is Read and Clean together, with errors that are fit to show.
func Load(path string, limit int64) (string, error) {
	data, err := Read(path, limit)
	if err != nil {
		return "", Unreadable(path, err)
	}
	if data, err = Clean(data); err != nil {
		return "", Place{Path: path}.Errorf("%v", err)
	}
	return string(data), nil
}

// Unreadable explains a failure to open a file or folder that a user named.
func Unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", fault.Tilde(path), pathErr.Err)
	}
	return fault.New(report.ConfigInvalid, fault.OnClient("ls -ld %s", fault.Tilde(path)), "%v", err)
}
