package changes

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Copy is a private copy of a workspace, and a memory of what it held.
type Copy struct {
	Source, Dir string
	// LeftOut is what was not copied, in name order: what the caller excluded,
	// what we may not read, and devices, sockets and pipes.
	LeftOut []string

	before map[string]entry
}

// A Selection says what is copied. Paths are relative, with forward slashes.
type Selection struct {
	// LeaveOut is asked about each path, from several goroutines.
	LeaveOut func(name string) bool
	// MaxBytes caps the files together. A sparse file counts at its full length, since all of it is hashed.
	MaxBytes int64
}

// TooLarge is a workspace that is over Selection.MaxBytes.
type TooLarge struct {
	Path string // the file at which the cap was passed
}

func (t *TooLarge) Error() string { return fmt.Sprintf("%q takes it over the cap", t.Path) }

// Prepare copies the folder source to the new folder dir, keeping permissions
// and the times of files.
func Prepare(ctx context.Context, source, dir string, selection Selection) (*Copy, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	to, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return readTree(ctx, &Copy{Source: source, Dir: dir}, folderCopy{to}, selection)
}

// Fingerprint returns what Copy.Fingerprint would, and copies nothing.
func Fingerprint(ctx context.Context, source string, selection Selection) (string, error) {
	seen, err := readTree(ctx, &Copy{Source: source}, noCopy{}, selection)
	if err != nil {
		return "", err
	}
	return seen.Fingerprint(), nil
}

// Fingerprint is a hash of every name and all contents, as they were copied.
func (c *Copy) Fingerprint() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(c.before)) {
		if !isGitIndex(name) {
			fmt.Fprintf(hash, "%q %s\n", name, c.before[name].fingerprint())
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Names yields the path of each file and link that was copied, in no order.
func (c *Copy) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, copied := range c.before {
			if copied.isLeaf() && !yield(name) {
				return
			}
		}
	}
}

func readTree(ctx context.Context, made *Copy, to destination, selection Selection) (*Copy, error) {
	from, err := os.OpenRoot(made.Source)
	if err != nil {
		to.close()
		return nil, err
	}
	made.before = map[string]entry{}
	c := copier{Selection: selection, walk: newTreeWalk(ctx), made: made}
	if err := c.walk.run(func() error { return c.folder(from, to, "") }); err != nil {
		return nil, err
	}
	slices.Sort(made.LeftOut)
	return made, nil
}

type copier struct {
	Selection
	walk  treeWalk
	bytes atomic.Int64

	mu   sync.Mutex // guards made
	made *Copy
}

var errLeftOut = errors.New("left out")

// folder copies what one folder holds, and closes both folders.
func (c *copier) folder(from *os.Root, to destination, prefix string) error {
	defer from.Close()
	defer to.close()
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

func (c *copier) entry(from *os.Root, to destination, base, name string) (entry, error) {
	if strings.HasPrefix(base, stagePrefix) || c.LeaveOut(name) {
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
		return found, to.link(base, found.target)
	case file:
		if c.bytes.Add(found.size) > c.MaxBytes {
			return entry{}, &TooLarge{name}
		}
		return copyFile(from, to, base, found)
	case folder:
		return found, c.subfolder(from, to, base, name, found.mode)
	}
	return entry{}, nil
}

func (c *copier) subfolder(from *os.Root, to destination, base, name string, mode fs.FileMode) error {
	source, err := from.OpenRoot(base)
	if err != nil {
		return unreadable(err)
	}
	dest, err := to.folder(base, mode)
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

func copyFile(from *os.Root, to destination, name string, found entry) (entry, error) {
	source, err := openFile(from, name)
	if err != nil {
		return entry{}, unreadable(err)
	}
	defer source.Close()
	return to.file(name, source, found)
}
