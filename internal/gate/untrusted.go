package gate

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/gate/rules"
	"github.com/spark-remote/spark-remote/internal/store/state"
)

const markVersion = 1

// A mark lists the entries of one folder that came out of a sandbox. It is found by the folder's name, so a look-up
// costs the same however many runs there have been.
type mark struct {
	Version int      `json:"version"`
	Folder  string   `json:"folder"`
	Entries []string `json:"entries"`
}

func (g *Gate) markPath(folder string) string {
	return g.home.Path("state", "gate", "untrusted", fileName(strings.ToLower(folder))+".json")
}

// MarkUntrusted records that the named files, relative to folder and with forward slashes, are untrusted artifacts.
// The folder must exist; the files need not yet.
func (g *Gate) MarkUntrusted(folder string, names []string) error {
	resolved, err := filepath.Abs(folder)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return state.Unavailable(folder, err)
	}
	unlock, err := g.home.Lock("gate/untrusted/marks")
	if err != nil {
		return err
	}
	defer unlock()
	record := mark{Version: markVersion, Folder: filepath.ToSlash(resolved)}
	file := g.markPath(record.Folder)
	if err := state.ReadRecord(file, markVersion, &record); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range names {
		record.Entries = append(record.Entries, strings.ToLower(name))
	}
	slices.Sort(record.Entries)
	record.Entries = slices.Compact(record.Entries)
	return state.WriteRecord(file, record)
}

// checkMarks finds out whether the call could execute a marked file.
func (r *review) checkMarks() error {
	if len(r.executed) == 0 {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(r.markPath(""))); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	marks := map[string][]string{}
	for _, name := range r.executed {
		for folder := path.Dir(name); folder != path.Dir(folder); folder = path.Dir(folder) {
			if _, read := marks[folder]; !read {
				var record mark
				if err := state.ReadRecord(r.markPath(folder), markVersion, &record); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
				marks[folder] = record.Entries
			}
			if _, marked := slices.BinarySearch(marks[folder], strings.ToLower(name[len(folder)+1:])); marked {
				r.meets(rules.RunUntrusted)
			}
		}
	}
	return nil
}
