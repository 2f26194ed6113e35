package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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
	info, err := os.Lstat(path)
	// Resolving costs a call for each folder. Only a link needs it, or a path whose ".." may follow one.
	if err == nil && (info.Mode()&fs.ModeSymlink != 0 || path != filepath.Clean(path)) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		info, err = os.Stat(path)
	}
	if err == nil {
		mode = info.Mode().Perm()
	}
	if err := replaceFile(path, data, mode); err != nil {
		return Unavailable(path, err)
	}
	return Unavailable(path, SyncDir(filepath.Dir(path)))
}

// writers limits the files that are written at once. A sync blocks a whole thread, and a container allows few.
var writers = make(chan struct{}, 64)

func replaceFile(path string, data []byte, mode fs.FileMode) error {
	writers <- struct{}{}
	defer func() { <-writers }()
	temp, err := writeTemp(filepath.Dir(path), data, mode)
	if err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		os.Remove(temp)
		return err
	}
	return nil
}

// writeTemp returns the path of a new file that holds the data, synced.
func writeTemp(dir string, data []byte, mode fs.FileMode) (string, error) {
	temp, err := os.CreateTemp(dir, ".writing-*")
	if err != nil {
		return "", err
	}
	_, err = temp.Write(data)
	if err == nil {
		err = temp.Chmod(mode)
	}
	if err == nil {
		err = temp.Sync()
	}
	if err := cmp.Or(err, temp.Close()); err != nil {
		os.Remove(temp.Name())
		return "", err
	}
	return temp.Name(), nil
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
	return ReadRecordUpTo(path, newest, "", into)
}

// ReadRecordUpTo is ReadRecord that leaves out the last field, which is a large object, by its name.
// No other object in the record may have that name.
func ReadRecordUpTo(path string, newest int, lastField string, into any) error {
	data, err := textfile.Read(path, 16<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err != nil {
		return Unavailable(path, err)
	}
	if start, _, found := bytes.Cut(data, []byte(`,"`+lastField+`":{`)); found && lastField != "" {
		data = append(start, '}')
	}
	version, err := versionOf(data, newest)
	if err == nil {
		if version > newest {
			return fault.Newer(path, version, newest)
		}
		if err = json.Unmarshal(data, into); version < 1 {
			err = errors.New("it has no version")
		}
	}
	if err != nil {
		shown := fault.Tilde(path)
		return fault.New(report.StateUnavailable, fault.OnClient("cat %s", shown), "%s is damaged: %v", shown, err)
	}
	return nil
}

// versionOf parses nothing if the record starts as we would write it today.
func versionOf(data []byte, usual int) (int, error) {
	if bytes.HasPrefix(data, fmt.Appendf(nil, `{"version":%d,`, usual)) {
		return usual, nil
	}
	var head struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(data, &head)
	return head.Version, err
}

// WriteRecord writes a private JSON file atomically.
func WriteRecord(path string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return WriteFile(path, append(data, '\n'), 0o600)
}

// SwapRecord is WriteRecord for one of many records in a folder that are written at once.
func SwapRecord[T any](path string, record T) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return swapFile(path, append(data, '\n'))
}
