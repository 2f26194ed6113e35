package state

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// WriteFile replaces a file whole or not at all, even across a crash. An
// existing file keeps its mode, and a symbolic link stays one.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".writing-*")
	if err != nil {
		return Unavailable(path, err)
	}
	_, err = temp.Write(data)
	for _, step := range []func() error{
		func() error { return temp.Chmod(mode) },
		temp.Sync,
		temp.Close,
		func() error { return os.Rename(temp.Name(), path) },
		func() error { return SyncDir(filepath.Dir(path)) },
	} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		temp.Close()
		os.Remove(temp.Name())
	}
	return Unavailable(path, err)
}

// RemoveFile removes a file for good. One that is not there is no error.
func RemoveFile(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = SyncDir(filepath.Dir(path))
	}
	return Unavailable(path, err)
}

// ReadRecord reads a JSON file that has a "version" of at most newest. A
// missing file gives fs.ErrNotExist, and a newer one fault.ErrNewer.
func ReadRecord(path string, newest int, into any) error {
	data, err := textfile.Read(path, 16<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err != nil {
		return Unavailable(path, err)
	}
	var head struct {
		Version int `json:"version"`
	}
	if err = json.Unmarshal(data, &head); err == nil {
		if head.Version > newest {
			return fault.Newer(path, head.Version, newest)
		}
		if err = json.Unmarshal(data, into); head.Version < 1 {
			err = errors.New("it has no version")
		}
	}
	if err != nil {
		shown := fault.Tilde(path)
		return fault.New(report.StateUnavailable, fault.OnClient("cat %s", shown), "%s is damaged: %v", shown, err)
	}
	return nil
}

// WriteRecord writes a private JSON file atomically.
func WriteRecord(path string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return WriteFile(path, append(data, '\n'), 0o600)
}
