package changes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
)

// A Copy is a private copy of a workspace, and a memory of what it held.
type Copy struct {
	Source, Dir string
	// LeftOut is what was not copied, in name order: what the caller excluded,
	// what we may not read, and devices, sockets and pipes.
	LeftOut []string

	before map[string]entry
}

// Prepare copies the folder source to the new folder dir, keeping permissions
// and the times of files. It asks leaveOut about each path, from several
// goroutines. Paths are relative, with forward slashes.
func Prepare(ctx context.Context, source, dir string, leaveOut func(name string) bool) (*Copy, error) {
	from, err := os.OpenRoot(source)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	to, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	c := copier{leaveOut: leaveOut, crew: newCrew(), made: &Copy{Source: source, Dir: dir, before: map[string]entry{}}}
	if err := c.folder(ctx, from, to, ""); err != nil {
		return nil, err
	}
	slices.Sort(c.made.LeftOut)
	return c.made, nil
}

type copier struct {
	leaveOut func(name string) bool
	crew     crew

	mu   sync.Mutex // guards made
	made *Copy
}

var errLeftOut = errors.New("left out")

func (c *copier) folder(ctx context.Context, from, to *os.Root, prefix string) error {
	if strings.Count(prefix, "/") > maxDepth || len(prefix) > maxName {
		return errTooDeep
	}
	names, err := readNames(from, 0)
	if err != nil {
		return err
	}
	return c.crew.each(ctx, len(names), func(i int) error {
		name := prefix + names[i]
		copied, err := c.entry(ctx, from, to, names[i], name)
		c.mu.Lock()
		defer c.mu.Unlock()
		if pathErr, ok := err.(*fs.PathError); ok {
			return fmt.Errorf("%q: %w", name, pathErr.Err)
		} else if err == errLeftOut {
			c.made.LeftOut = append(c.made.LeftOut, name)
			return nil
		} else if err == nil && copied.kind != absent {
			c.made.before[name] = copied
		}
		return err
	})
}

func (c *copier) entry(ctx context.Context, from, to *os.Root, base, name string) (entry, error) {
	if strings.HasPrefix(base, stagePrefix) || c.leaveOut(name) {
		return entry{}, errLeftOut
	}
	found, err := describe(from, base)
	if err != nil {
		return entry{}, unreadable(err)
	}
	switch found.kind {
	case special:
		return entry{}, errLeftOut
	case link:
		return found, to.Symlink(found.target, base)
	case file:
		return copyFile(from, to, base, found)
	case folder:
		source, err := from.OpenRoot(base)
		if err != nil {
			return entry{}, unreadable(err)
		}
		defer source.Close()
		if err := to.Mkdir(base, found.mode.Perm()|0o700); err != nil {
			return entry{}, err
		}
		dest, err := to.OpenRoot(base)
		if err != nil {
			return entry{}, err
		}
		defer dest.Close()
		return found, c.folder(ctx, source, dest, name+"/")
	}
	return entry{}, nil
}

// unreadable sorts the errors of reading the user's live tree.
func unreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return errLeftOut
	}
	return err
}

func copyFile(from, to *os.Root, name string, found entry) (entry, error) {
	source, err := openFile(from, name)
	if err != nil {
		return entry{}, unreadable(err)
	}
	defer source.Close()
	dest, err := createFile(to, name, 0o600)
	if err != nil {
		return entry{}, err
	}
	defer dest.Close()
	if found.size, found.sum, err = pour(dest, source); err != nil {
		return entry{}, err
	}
	if err := dest.Chmod(found.mode.Perm() | 0o400); err != nil {
		return entry{}, err
	}
	if err := dest.Close(); err != nil {
		return entry{}, err
	}
	// Build tools decide by these times what is out of date.
	return found, to.Chtimes(name, found.modified, found.modified)
}
