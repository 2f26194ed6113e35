package changes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/tree"
)

// Apply lands every change or none. It keeps its journal in the private folder
// records, for Recover to find if this process dies. The caller must keep other
// calls of Apply and Recover off the same workspace meanwhile.
//
// All that needs room or time is done first, in a staging folder inside the
// workspace. What is left is only renames, which ctx does not interrupt.
func (d *Diff) Apply(ctx context.Context, rules Rules, records string) error {
	return d.apply(ctx, rules, &transaction{records: records, step: func() error { return nil }})
}

func (d *Diff) apply(ctx context.Context, rules Rules, t *transaction) error {
	err := d.Check(rules)
	if err != nil || len(d.paths) == 0 {
		return err
	}
	if t.root, err = os.OpenRoot(d.copy.Source); err != nil {
		return err
	}
	defer t.root.Close()
	t.stage = stagePrefix + state.NewID()[:12]
	if err = d.stageAll(ctx, t); err == nil {
		err = d.swap(t)
	}
	if err == nil {
		err = t.commit()
	}
	if err == nil {
		// The changes have landed. If the staging folder stays, so does its record.
		t.clear()
		return nil
	}
	if undoErr := t.undo(); undoErr != nil {
		return &Unfinished{d.copy.Source, errors.Join(err, undoErr)}
	}
	return err
}

func (d *Diff) stageAll(ctx context.Context, t *transaction) error {
	copied, err := os.OpenRoot(d.copy.Dir)
	if err != nil {
		return err
	}
	defer copied.Close()
	if err := t.begin(d.copy.Source); err != nil {
		return err
	}
	moves := make([]move, len(d.paths))
	canExchange := t.canExchange()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16) // Syncs that wait together share a disk write, so more of them pay off.
	for i, name := range d.paths {
		moves[i].Path = []byte(name)
		place := t.incoming(i)
		if canExchange && d.copy.before[name].isLeaf() && d.after[name].isLeaf() {
			moves[i].Exchange, place = true, t.outgoing(i)
		}
		group.Go(func() error {
			if ctx.Err() != nil || d.after[name].kind == absent {
				return ctx.Err()
			}
			staged, err := d.stageOne(t, copied, name, place)
			moves[i].Incoming = staged.fingerprint()
			return about(name, err)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return t.record(moves)
}

func (d *Diff) stageOne(t *transaction, copied *os.Root, name, place string) (entry, error) {
	after := d.after[name]
	err := t.step()
	switch {
	case err != nil:
	case after.kind == folder:
		err = t.root.Mkdir(place, after.mode&0o755|0o700)
	case after.kind == link:
		err = t.root.Symlink(after.target, place)
	default:
		err = stageFile(copied, t.root, name, place, after)
	}
	if err == nil && after.kind != file {
		err = inheritAccess(t.root, name, place)
	}
	if err != nil {
		return entry{}, err
	}
	return inspect(t.root, place)
}

func stageFile(copied, root *os.Root, name, place string, after entry) error {
	source, err := tree.Open(copied, name)
	if err != nil {
		return err
	}
	defer source.Close()
	dest, err := createFile(root, place, after.mode&0o755|0o600)
	if err != nil {
		return err
	}
	defer dest.Close()
	if _, _, err := copySparse(dest, source); err != nil {
		return err
	}
	// The command does not get to widen who may read or write an existing file.
	if old, _ := describe(root, name); old.kind == file {
		mode := old.mode.Perm()
		if !after.executable() {
			mode &^= 0o111
		} else if !old.executable() {
			mode |= 0o100 | mode&0o044>>2
		}
		if err := dest.Chmod(mode); err != nil {
			return err
		}
	}
	if err := inheritAccess(root, name, place); err != nil {
		return err
	}
	return dest.Sync()
}

// swap moves the old entries out, deepest first, and then the new ones in. Where it can, it does both at once.
func (d *Diff) swap(t *transaction) error {
	for i, name := range slices.Backward(d.paths) {
		if d.copy.before[name].kind == absent {
			continue
		}
		moveOut := t.rename
		if t.moves[i].Exchange {
			moveOut = t.exchange
		}
		err := moveOut(name, t.outgoing(i))
		if errors.Is(err, fs.ErrNotExist) {
			return &Conflict{name}
		} else if err != nil {
			return about(name, err)
		}
		// Looking only now leaves no moment in which a saved edit could slip by.
		if err := d.unchanged(t.root, t.outgoing(i), name); err != nil {
			return err
		}
		if holdsAnything(t.root, t.outgoing(i)) {
			return &Conflict{name}
		}
	}
	for i, name := range d.paths {
		if d.after[name].kind == absent || t.moves[i].Exchange {
			continue
		}
		if err := t.rename(t.incoming(i), name); errors.Is(err, fs.ErrExist) {
			return &Conflict{name}
		} else if err != nil {
			return about(name, err)
		}
	}
	return nil
}

// holdsAnything reports whether a name is a folder that was not seen to be empty.
func holdsAnything(root *os.Root, name string) bool {
	if found, _ := describe(root, name); found.kind != folder {
		return false
	}
	dir, err := root.OpenRoot(name)
	if err != nil {
		return true
	}
	defer dir.Close()
	names, err := tree.ReadNames(dir, 1)
	return err != nil || len(names) > 0
}

// about puts the user's name for a file in place of the staging folder's.
func about(name string, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("%q: %w", filepath.FromSlash(name), err)
}
