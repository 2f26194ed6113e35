// Package tree lists, filters and packs a folder. Runs and deploys both ask it what is secret.
//
// Names are relative to the folder, with forward slashes. Nothing here follows a link below the folder.
package tree

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

// An Entry is what stands at one name.
type Entry struct {
	Name     string
	Mode     fs.FileMode
	Size     int64 // as the system reports it, for a folder or a link too
	Modified time.Time
	Link     string // a link's target
}

// FileSize is the size of a plain file, and zero for anything else.
func (e Entry) FileSize() int64 {
	if e.Mode.IsRegular() {
		return e.Size
	}
	return 0
}

// Walk visits all that dir holds in name order, each folder just before its contents. A release's id depends on that
// order. If visit returns fs.SkipDir, Walk goes on with the next name and does not enter this one.
//
// Unlike fs.WalkDir, it takes names that are not UTF-8.
func Walk(ctx context.Context, dir string, visit func(Entry) error) error {
	return walk(ctx, dir, "", visit)
}

func walk(ctx context.Context, dir, parent string, visit func(Entry) error) error {
	children, err := os.ReadDir(filepath.Join(dir, parent))
	if err != nil {
		return err
	}
	for _, child := range children {
		entry, err := describe(dir, path.Join(parent, child.Name()))
		if err != nil {
			return err
		}
		err = visit(entry)
		if err == fs.SkipDir {
			continue
		}
		if err == nil && entry.Mode.IsDir() {
			err = walk(ctx, dir, entry.Name, visit)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func describe(dir, name string) (Entry, error) {
	place := filepath.Join(dir, name)
	info, err := os.Lstat(place)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Name: name, Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime()}
	if entry.Mode&fs.ModeSymlink != 0 {
		entry.Link, err = os.Readlink(place)
	}
	return entry, err
}
