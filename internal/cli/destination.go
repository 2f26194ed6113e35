package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A destination is a file that a flag names. It is opened before anything connects, and written at the end.
type destination struct {
	path string
	mode fs.FileMode
	// file is nil if the path is to be replaced whole.
	file *os.File
}

// toReplace is for a file that a reader must never see half of. A device or a pipe is written as it is.
func toReplace(flag, path string, mode fs.FileMode) (destination, error) {
	info, err := os.Stat(path)
	isStream := strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/")
	if err == nil && (!info.Mode().IsRegular() || isStream) {
		return toAppend(flag, path)
	}
	if err == nil {
		existing, err := toAppend(flag, path)
		if err != nil {
			return destination{}, err
		}
		existing.file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return destination{}, unwritable(flag, path, err)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	trial, err := os.CreateTemp(filepath.Dir(path), ".writing-*")
	if err != nil {
		return destination{}, unwritable(flag, path, err)
	}
	trial.Close()
	os.Remove(trial.Name())
	return destination{path: path, mode: mode}, nil
}

func toAppend(flag, path string) (destination, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return destination{}, unwritable(flag, path, err)
	}
	return destination{path: path, file: file}, nil
}

func unwritable(flag, path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	next := fault.InspectFile(path, err)
	if errors.Is(err, fs.ErrNotExist) {
		next = fault.OnClient("mkdir -p %s", fault.Tilde(filepath.Dir(path)))
	}
	return fault.New(report.Usage, next, "can't write the %s file %s: %v", flag, path, err)
}

// write leaves the file as it was if it fails.
func (d destination) write(data []byte) error {
	if d.file == nil {
		return state.WriteFile(d.path, data, d.mode)
	}
	before, _ := d.file.Seek(0, io.SeekEnd)
	_, err := d.file.Write(data)
	if err != nil {
		d.file.Truncate(before)
	}
	return state.Unavailable(d.path, cmp.Or(err, d.file.Close()))
}
