// Package changes makes a workspace a transaction. Prepare copies it, a command
// works on the copy, Copy.Diff lists what it did, and Diff.Apply lands that
// whole or not at all. Recover undoes an Apply whose process died.
//
// Whatever is in the copy after the command is untrusted. Nothing here follows
// a symbolic link, and the command must have ended before Diff is called.
package changes

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

// maxAdded bounds the memory that a command can make us spend on its files.
const maxAdded = 250_000

// A Diff is what a command did to its Copy.
type Diff struct {
	copy  *Copy
	after map[string]entry
	paths []string // those that differ; a folder sorts before what it holds
}

// Diff compares contents, so neither a forged nor a lost timestamp misleads it.
// Of a file's mode, only whether it is executable counts.
func (c *Copy) Diff(ctx context.Context) (*Diff, error) {
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return nil, err
	}
	scan := &scanner{before: c.before, found: make(map[string]entry, len(c.before))}
	if err := tree.WalkParallel(ctx, scannedFolder{scan, root}, len(c.before)+maxAdded+1); err != nil {
		return nil, err
	}
	// The command could not see what was left out, so it did not delete that,
	// nor the folders that hold it.
	for _, name := range c.LeftOut {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, ok := scan.found[dir]; !ok {
				scan.found[dir] = c.before[dir]
			}
		}
	}
	differing := map[string]bool{}
	for _, entries := range []map[string]entry{c.before, scan.found} {
		for name := range entries {
			before, after := c.before[name], scan.found[name]
			rewrittenIndex := before.kind == file && after.kind == file && isGitIndex(name)
			if !before.same(after) && !rewrittenIndex {
				differing[name] = true
			}
		}
	}
	return &Diff{copy: c, after: scan.found, paths: slices.Sorted(maps.Keys(differing))}, nil
}

// isGitIndex is true of the file in which git caches inode numbers. Those differ
// in a copy, so even git status rewrites it, and that is no change of the command's.
func isGitIndex(name string) bool {
	inSubmodule := strings.Contains("/"+name, "/.git/modules/")
	return strings.HasSuffix("/"+name, "/.git/index") || (inSubmodule && path.Base(name) == "index")
}

// List gives the changes in name order, with their raw names. A folder stands
// in it, ending in a slash, only if nothing below it does.
func (d *Diff) List() []report.Change {
	implied := map[string]bool{}
	for _, name := range d.paths {
		implied[path.Dir(name)] = true
	}
	list := []report.Change{}
	for _, name := range d.paths {
		before, after := d.copy.before[name], d.after[name]
		change, only := report.Change{Path: name, Kind: "modified"}, entry{}
		if before.kind == absent {
			change.Kind, only = "added", after
		} else if after.kind == absent {
			change.Kind, only = "deleted", before
		}
		if only.kind == folder {
			if implied[name] {
				continue
			}
			change.Path += "/"
		}
		list = append(list, change)
	}
	return list
}

// A scanner reads the copy back.
type scanner struct {
	before map[string]entry

	mu    sync.Mutex // guards found
	found map[string]entry
}

var errTooMany = fmt.Errorf("the command added over %d files", maxAdded)

type scannedFolder struct {
	*scanner
	root *os.Root
}

func (f scannedFolder) Root() *os.Root { return f.root }
func (f scannedFolder) Close()         { f.root.Close() }

func (f scannedFolder) Visit(base, name string) (tree.Visitor, error) {
	found, err := f.entry(f.root, base, f.before[name])
	if err == nil {
		err = f.note(name, found)
	}
	if err != nil || found.kind != folder {
		return nil, err
	}
	below, err := f.root.OpenRoot(base)
	if err != nil {
		return nil, err
	}
	return scannedFolder{f.scanner, below}, nil
}

func (s *scanner) note(name string, found entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found[name] = found
	if len(s.found) > len(s.before)+maxAdded {
		return errTooMany
	}
	return nil
}

func (s *scanner) entry(dir *os.Root, name string, before entry) (entry, error) {
	found, err := describe(dir, name)
	if err == nil {
		err = unlock(dir, name, found)
	}
	// A file of another size differs anyway, and may be a huge sparse one.
	if err == nil && found.kind == file && before.kind == file && found.size == before.size {
		found.sum, err = digest(dir, name)
	}
	return found, err
}

// Written lists the paths that were added or modified.
func (d *Diff) Written() []string {
	return slices.DeleteFunc(slices.Clone(d.paths), func(name string) bool { return d.after[name].kind == absent })
}
