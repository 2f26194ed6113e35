package agent

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

const recordVersion = 1

// A record is what we keep of one agent. It holds nothing of the user's settings but names and digests.
type record struct {
	Version int       `json:"version"`
	Added   additions `json:"added,omitempty"`
	Program string    `json:"program,omitempty"`
	Pins    []pin     `json:"pins,omitempty"`
}

func (a Agent) statePath(home state.Home, ending string) string {
	return home.Path("state", "agents", a.Name+ending)
}

func (a Agent) record(home state.Home) state.Record[record] {
	return state.Record[record]{
		Home: home, Name: "agents/" + a.Name, Version: recordVersion, Empty: record{Version: recordVersion},
	}
}

// A Change is what install or uninstall does to one entry.
type Change struct {
	Path string `json:"path"`
	What string `json:"what"`
	// Action is written, removed, unchanged, or kept for an entry of the user's own.
	Action string `json:"action"`
}

// AfterInstall is what a person must do before the hook is called.
func (a Agent) AfterInstall() string { return a.afterInstall }

// edit applies a step to each entry, in memory. So a file that can't be parsed leaves every file as it is.
func (a Agent) edit(s Setup, done string, step editStep) ([]*settingsFile, []Change, error) {
	var files []*settingsFile
	var changes []Change
	for _, e := range a.entries(a.folder(), s) {
		at := slices.IndexFunc(files, func(file *settingsFile) bool { return file.path == e.file })
		if at < 0 {
			file, err := readSettings(e.file)
			if err != nil {
				return nil, nil, err
			}
			at, files = len(files), append(files, &file)
		}
		before := files[at].text
		kept, err := step(e, files[at])
		if err != nil {
			return nil, nil, err
		}
		change := Change{fault.Tilde(e.file), e.what, "unchanged"}
		if kept {
			change.Action = "kept"
		} else if files[at].text != before {
			change.Action = done
		}
		if e.what != "" {
			changes = append(changes, change)
		}
	}
	return slices.DeleteFunc(files, func(file *settingsFile) bool { return file.text == file.original }), changes, nil
}

// Install adds our hook and our MCP server to the user's settings.
func (a Agent) Install(home state.Home, s Setup, dryRun bool) (changes []Change, err error) {
	var files []*settingsFile
	plan := func(r *record) (err error) {
		files, changes, err = a.edit(s, "written", func(e entry, file *settingsFile) (bool, error) {
			if !file.exists {
				r.Added.add(file.path)
			}
			return e.place.put(file, &r.Added)
		})
		r.Program = s.Program
		return err
	}
	if dryRun {
		r, err := a.record(home).Read()
		if err == nil {
			err = plan(&r)
		}
		return changes, err
	}
	// The record comes first, so that uninstall knows of all that may have been written.
	if err := state.Update(a.record(home), plan); err != nil {
		return nil, err
	}
	if changes[0].Action == "written" {
		os.Remove(a.statePath(home, ".called")) // A call of the last hook says nothing of this one.
	}
	for _, file := range files {
		if err := file.save(); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// Uninstall removes what Install added.
func (a Agent) Uninstall(home state.Home) (changes []Change, err error) {
	err = state.Update(a.record(home), func(r *record) error {
		files, made, err := a.edit(Setup{}, "removed", func(e entry, file *settingsFile) (bool, error) {
			return false, e.place.take(file, &r.Added)
		})
		for _, file := range files {
			r.Added.pruneTop(file)
			left := strings.TrimSpace(file.text)
			if (left == "" || left == "{}") && slices.Contains(r.Added, file.path) {
				err = cmp.Or(err, state.RemoveFile(file.path))
			} else {
				err = cmp.Or(err, file.save())
			}
		}
		changes, r.Added = made, nil
		return err
	})
	return changes, err
}

// An editStep changes one entry in its file.
type editStep func(entry, *settingsFile) (kept bool, err error)
