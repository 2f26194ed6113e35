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

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/tree"
)

const (
	stagePrefix   = ".spark-remote-apply-"
	recordVersion = 2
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
	// Exchange says that the two entries trade places in one step, so that the path is
	// never absent. The new one then waits in the place where the old one will be kept.
	Exchange bool `json:"exchange,omitempty"`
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
		record := journalPage{recordVersion, len(pages), page}
		if err := t.steps(func() error { return state.WriteRecord(t.pagePath(n), record) }); err != nil {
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
		dir, err := tree.Open(t.root, name)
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

func (t *transaction) exchange(a, b string) error {
	return t.steps(func() error { return exchange(t.root, a, b) })
}

// canExchange tries it in the staging folder. NFS and Windows can't.
func (t *transaction) canExchange() bool {
	a, b := t.stage+"/trial-a", t.stage+"/trial-b"
	return t.root.Mkdir(a, 0o700) == nil && t.root.Mkdir(b, 0o700) == nil && exchange(t.root, a, b) == nil
}

// renameIfFree is renameNew for systems that can't look and rename in one call.
func renameIfFree(root *os.Root, from, to string) error {
	if _, err := root.Lstat(to); err == nil {
		return &fs.PathError{Op: "rename", Path: to, Err: fs.ErrExist}
	}
	return root.Rename(from, to)
}
