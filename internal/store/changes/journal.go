package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/store/state"
)

const (
	stagePrefix   = ".spark-remote-apply-"
	recordVersion = 1
	// movesPerPage keeps each page of a journal well within what a record may hold.
	movesPerPage = 2000
)

// A stageRecord exists for as long as a staging folder may. Names are bytes,
// because JSON strings can't hold every file name.
type stageRecord struct {
	Version   int    `json:"version"`
	Workspace []byte `json:"workspace"`
	Stage     string `json:"stage"`
}

// A journalPage lists moves. Page 0 is written last and removed first: while it
// exists, the workspace may be half changed, and is to be rolled back.
type journalPage struct {
	Version int    `json:"version"`
	Pages   int    `json:"pages"`
	Moves   []move `json:"moves"`
}

// A move replaces one path. How far it got is read off the staging folder: the
// old entry is there once moved out, and the new one until moved in.
type move struct {
	Path     []byte `json:"path"`
	Incoming string `json:"incoming,omitempty"` // the new entry's fingerprint
}

type transaction struct {
	records string   // our private folder
	root    *os.Root // the workspace
	stage   string   // relative to root
	moves   []move   // set while the journal exists
	// step comes before each write, so that tests can fail or die there.
	step func() error
}

// Unfinished is an Apply that could neither land nor be wholly undone.
type Unfinished struct {
	Workspace string
	Cause     error
}

func (u *Unfinished) Error() string { return u.Cause.Error() }

func stagePath(records string) string { return filepath.Join(records, "stage.json") }

func (t *transaction) pagePath(n int) string {
	return filepath.Join(t.records, fmt.Sprintf("journal-%d.json", n))
}

func (t *transaction) incoming(i int) string { return t.stage + "/new-" + strconv.Itoa(i) }
func (t *transaction) outgoing(i int) string { return t.stage + "/old-" + strconv.Itoa(i) }

// steps does each thing in turn, until one fails.
func (t *transaction) steps(things ...func() error) error {
	for _, thing := range things {
		if err := t.step(); err != nil {
			return err
		}
		if err := thing(); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) begin(workspace string) error {
	return t.steps(
		func() error { return state.SyncDir(filepath.Dir(t.records)) },
		func() error {
			return state.WriteRecord(stagePath(t.records), stageRecord{recordVersion, []byte(workspace), t.stage})
		},
		func() error { return t.root.Mkdir(t.stage, 0o700) },
	)
}

func (t *transaction) record(moves []move) error {
	if err := t.steps(t.syncFolders); err != nil {
		return err
	}
	t.moves = moves
	pages := slices.Collect(slices.Chunk(moves, movesPerPage))
	for n, page := range slices.Backward(pages) {
		if err := t.steps(func() error { return state.WriteRecord(t.pagePath(n), journalPage{recordVersion, len(pages), page}) }); err != nil {
			return err
		}
	}
	return nil
}

// commit makes the workspace's present state the lasting one. It needs no room on disk.
func (t *transaction) commit() error {
	return t.steps(t.syncFolders, func() error { return state.RemoveFile(t.pagePath(0)) })
}

func (t *transaction) clear() error {
	return t.steps(
		func() error { return t.root.RemoveAll(t.stage) },
		func() error { return state.RemoveFile(stagePath(t.records)) },
	)
}

func (t *transaction) syncFolders() error {
	if runtime.GOOS == "windows" {
		return nil // a folder can't be opened for syncing there
	}
	folders := map[string]bool{".": true, t.stage: true}
	for _, move := range t.moves {
		folders[path.Dir(string(move.Path))] = true
	}
	for name := range folders {
		if found, _ := describe(t.root, name); found.kind != folder {
			continue
		}
		dir, err := openFile(t.root, name)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

// rename never replaces what stands at the new name.
func (t *transaction) rename(from, to string) error {
	return t.steps(func() error { return renameNew(t.root, from, to) })
}

// renameIfFree is renameNew for systems that can't look and rename in one call.
func renameIfFree(root *os.Root, from, to string) error {
	if _, err := root.Lstat(to); err == nil {
		return &fs.PathError{Op: "rename", Path: to, Err: fs.ErrExist}
	}
	return root.Rename(from, to)
}

// undo puts the workspace back, and may be repeated. An entry that someone has
// changed since it landed stays, and its old version is kept in the staging folder.
func (t *transaction) undo() error {
	for i, move := range slices.Backward(t.moves) {
		if err := t.takeBack(i, move); err != nil {
			return err
		}
	}
	var kept []string
	for i, move := range t.moves {
		name := string(move.Path)
		if old, err := describe(t.root, t.outgoing(i)); err != nil {
			return err
		} else if old.kind == absent {
			continue
		}
		err := fs.ErrExist
		if belowRealFolders(t.root, name) {
			err = t.rename(t.outgoing(i), name)
		}
		if errors.Is(err, fs.ErrExist) {
			kept = append(kept, fmt.Sprintf("%q is in %s", name, t.outgoing(i)))
		} else if err != nil {
			return about(name, err)
		}
	}
	if len(kept) > 0 {
		// The staging folder is the user's from here on.
		if err := t.steps(t.syncFolders, func() error { return state.RemoveFile(stagePath(t.records)) }); err != nil {
			return err
		}
		return fmt.Errorf("files that were edited after a half-done apply stay as they are; the earlier %s", strings.Join(kept, ", "))
	}
	if err := t.commit(); err != nil {
		return err
	}
	return t.clear()
}

func (t *transaction) takeBack(i int, move move) error {
	name := string(move.Path)
	if move.Incoming == "" || !belowRealFolders(t.root, name) {
		return nil
	}
	if staged, err := describe(t.root, t.incoming(i)); err != nil || staged.kind != absent {
		return err
	}
	now, err := inspect(t.root, name)
	if err != nil || now.fingerprint() != move.Incoming || holdsAnything(t.root, name) {
		return err
	}
	return about(name, t.rename(name, t.incoming(i)))
}

// Pending returns the workspace in which an Apply with these records has left
// something, or "" if there is none.
func Pending(records string) (workspace string, err error) {
	record, err := readStage(records)
	return string(record.Workspace), err
}

func readStage(records string) (stageRecord, error) {
	var record stageRecord
	err := state.ReadRecord(stagePath(records), recordVersion, &record)
	if errors.Is(err, fs.ErrNotExist) {
		return stageRecord{}, nil
	} else if err == nil && (!strings.HasPrefix(record.Stage, stagePrefix) || record.Stage != filepath.Base(record.Stage)) {
		err = fmt.Errorf("%s is damaged: it names no staging folder", stagePath(records))
	}
	return record, err
}

// Recover deals with an Apply whose process died. If that had not landed whole,
// it is rolled back. Either way its staging folder goes.
func Recover(records string) (rolledBack bool, err error) {
	return (&transaction{records: records, step: func() error { return nil }}).recover()
}

func (t *transaction) recover() (rolledBack bool, err error) {
	record, err := readStage(t.records)
	if err != nil || record.Stage == "" {
		return false, err
	}
	workspace := string(record.Workspace)
	if t.root, err = os.OpenRoot(workspace); errors.Is(err, fs.ErrNotExist) {
		return false, state.RemoveFile(stagePath(t.records))
	} else if err != nil {
		return false, &Unfinished{workspace, err}
	}
	defer t.root.Close()
	t.stage = record.Stage
	for n, pages := 0, 1; n < pages; n++ {
		var page journalPage
		if err := state.ReadRecord(t.pagePath(n), recordVersion, &page); n == 0 && errors.Is(err, fs.ErrNotExist) {
			return false, t.clear()
		} else if err != nil {
			return false, &Unfinished{workspace, err}
		}
		pages, t.moves = page.Pages, append(t.moves, page.Moves...)
	}
	if stage, err := describe(t.root, t.stage); err == nil && stage.kind != folder {
		gone := fmt.Errorf("a half-done apply can't be undone, because its folder %s was removed", t.stage)
		return false, &Unfinished{workspace, errors.Join(gone, state.RemoveFile(stagePath(t.records)))}
	}
	if err := t.undo(); err != nil {
		return false, &Unfinished{workspace, err}
	}
	return true, nil
}
