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
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	from, err := os.OpenRoot(source)
	if err != nil {
		return nil, err
	}
	to, err := os.OpenRoot(dir)
	if err != nil {
		from.Close()
		return nil, err
	}
	made := &Copy{Source: source, Dir: dir, before: map[string]entry{}}
	c := copier{leaveOut: leaveOut, walk: newTreeWalk(ctx), made: made}
	if err := c.walk.run(func() error { return c.folder(from, to, "") }); err != nil {
		return nil, err
	}
	slices.Sort(made.LeftOut)
	return made, nil
}

type copier struct {
	leaveOut func(name string) bool
	walk     treeWalk

	mu   sync.Mutex // guards made
	made *Copy
}

var errLeftOut = errors.New("left out")

// folder copies what one folder holds, and closes both folders.
func (c *copier) folder(from, to *os.Root, prefix string) error {
	defer from.Close()
	defer to.Close()
	if strings.Count(prefix, "/") > maxDepth || len(prefix) > maxName {
		return errTooDeep
	}
	names, err := readNames(from, 0)
	if err != nil {
		return err
	}
	for _, base := range names {
		if err := c.walk.ctx.Err(); err != nil {
			return err
		}
		copied, err := c.entry(from, to, base, prefix+base)
		if err := c.note(prefix+base, copied, err); err != nil {
			return err
		}
	}
	return nil
}

// note records how the copying of one entry ended.
func (c *copier) note(name string, copied entry, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pathErr, ok := err.(*fs.PathError); ok {
		return fmt.Errorf("%q: %w", name, pathErr.Err)
	}
	if err == errLeftOut {
		c.made.LeftOut = append(c.made.LeftOut, name)
		return nil
	}
	if err == nil && copied.kind != absent {
		c.made.before[name] = copied
	}
	return err
}

func (c *copier) entry(from, to *os.Root, base, name string) (entry, error) {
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
		return found, c.subfolder(from, to, base, name, found.mode)
	}
	return entry{}, nil
}

func (c *copier) subfolder(from, to *os.Root, base, name string, mode fs.FileMode) error {
	source, err := from.OpenRoot(base)
	if err != nil {
		return unreadable(err)
	}
	var dest *os.Root
	err = to.Mkdir(base, mode.Perm()|0o700)
	if err == nil {
		dest, err = to.OpenRoot(base)
	}
	if err != nil {
		source.Close()
		return err
	}
	return c.walk.descend(func() error { return c.folder(source, dest, name+"/") })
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
	if found.size, found.sum, err = copyAndHash(dest, source); err != nil {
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
