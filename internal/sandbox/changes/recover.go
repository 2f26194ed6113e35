package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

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
		if waits, err := t.holdsOld(i, move); err != nil {
			return err
		} else if !waits {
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
		earlier := strings.Join(kept, ", ")
		return fmt.Errorf("files that were edited after a half-done apply stay as they are; the earlier %s", earlier)
	}
	if err := t.commit(); err != nil {
		return err
	}
	return t.clear()
}

// holdsOld reports whether the staging folder has the entry that a move took out of the workspace.
func (t *transaction) holdsOld(i int, move move) (bool, error) {
	if !move.Exchange {
		old, err := describe(t.root, t.outgoing(i))
		return old.kind != absent, err
	}
	staged, err := inspect(t.root, t.outgoing(i))
	return staged.kind != absent && staged.fingerprint() != move.Incoming, err
}

// exchangeBack restores the old entry, if the new one has landed and is as we left it.
func (t *transaction) exchangeBack(i int, move move) error {
	name := string(move.Path)
	if landed, err := t.holdsOld(i, move); err != nil || !landed {
		return err
	}
	if now, err := inspect(t.root, name); err != nil || now.fingerprint() != move.Incoming {
		return err
	}
	if err := t.exchange(t.outgoing(i), name); err != nil {
		return about(name, err)
	}
	// An edit that was saved just before the exchange goes back in.
	if edited, err := t.holdsOld(i, move); err != nil || !edited {
		return err
	}
	return about(name, t.exchange(t.outgoing(i), name))
}

func (t *transaction) takeBack(i int, move move) error {
	name := string(move.Path)
	if move.Incoming == "" || !belowRealFolders(t.root, name) {
		return nil
	}
	if move.Exchange {
		return t.exchangeBack(i, move)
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
	}
	namesStage := strings.HasPrefix(record.Stage, stagePrefix) && record.Stage == filepath.Base(record.Stage)
	if err == nil && !namesStage {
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
		return false, t.awaitWorkspace(workspace)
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
		if !holdsAnything(t.root, ".") {
			return false, t.awaitWorkspace(workspace) // as when its disk is not mounted
		}
		gone := fmt.Errorf("a half-done apply can't be undone, because its folder %s was removed", t.stage)
		return false, &Unfinished{workspace, errors.Join(gone, state.RemoveFile(stagePath(t.records)))}
	}
	if err := t.undo(); err != nil {
		return false, &Unfinished{workspace, err}
	}
	return true, nil
}

// awaitWorkspace keeps the journal of a half-changed workspace that is not in its place.
func (t *transaction) awaitWorkspace(workspace string) error {
	if _, err := os.Lstat(t.pagePath(0)); errors.Is(err, fs.ErrNotExist) {
		return state.RemoveFile(stagePath(t.records))
	}
	const advice = "Put it back and run cleanup again; if it is gone for good, delete"
	return &Unfinished{workspace, fmt.Errorf("the folder is missing or empty. %s %s", advice, t.records)}
}
