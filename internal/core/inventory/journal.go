package inventory

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const journalVersion = 1

// A journal exists while several files are being rewritten. If the process dies, the next command finishes the job.
type journal struct {
	Version int           `json:"version"`
	Action  string        `json:"action"`
	Run     string        `json:"run"`
	Files   []journalFile `json:"files"`
}

type journalFile struct {
	Path   string `json:"path"` // relative to the home
	Before []byte `json:"before"`
	After  []byte `json:"after"`
}

func (inv *Inventory) journalPath() string { return inv.Home.Path("state", "reconfigure.json") }

func (inv *Inventory) writeJournal(action, run string, rewrites []Rewrite) error {
	if len(rewrites) == 1 {
		return nil
	}
	record := journal{Version: journalVersion, Action: action, Run: run}
	for _, change := range rewrites {
		path, err := filepath.Rel(inv.Home.Dir, change.path)
		if err != nil {
			return err
		}
		record.Files = append(record.Files, journalFile{path, change.before, change.after})
	}
	return state.WriteRecord(inv.journalPath(), record)
}

// awaitWholeConfig returns once no change of several files is half done.
func (inv *Inventory) awaitWholeConfig() error {
	if _, err := os.Lstat(inv.journalPath()); err != nil {
		return nil
	}
	unlock, err := inv.Home.Lock("config")
	if err != nil {
		return err
	}
	defer unlock()
	return inv.finishJournal()
}

// finishJournal needs the lock. It leaves a file that a person has edited since.
func (inv *Inventory) finishJournal() error {
	path := inv.journalPath()
	data, err := os.ReadFile(path) // It may be larger than other records.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var record journal
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil {
		return state.Unavailable(path, err)
	}
	if record.Version > journalVersion {
		return fault.Newer(path, record.Version, journalVersion)
	}
	for _, file := range record.Files {
		change := Rewrite{path: inv.Home.Path(file.Path)}
		now, err := os.ReadFile(change.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return state.Unavailable(change.path, err)
		}
		if !filepath.IsLocal(file.Path) || !bytes.Equal(now, file.Before) {
			continue
		}
		if err := change.put(file.After); err != nil {
			return err
		}
	}
	inv.log.Append(audit.Record{
		Actor: inv.actor(), Action: record.Action, Run: record.Run, Params: "finished after its process had died",
		Decision: capability.Allow, Outcome: string(report.Pass),
	})
	return state.RemoveFile(path)
}
