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

	"github.com/spark-remote/spark-remote/internal/tree"
)

// A Copy is a private copy of a workspace, and a memory of what it held.
type Copy struct {
	Source, Dir string
	// LeftOut is what was not copied, in name order: what the caller excluded,
	// files that hold a secret, what we may not read, and devices, sockets and pipes.
	LeftOut []string

	before map[string]entry
}

// A Selection says what is copied. Paths are relative, with forward slashes.
type Selection struct {
	// LeaveOut is asked about each path, from several goroutines.
	LeaveOut func(name string) bool
	// HoldsSecret, if not nil, is asked about each file that LeaveOut has let through.
	HoldsSecret func(*os.File) (bool, error)
	// MayHoldSecret is asked about each file that holds one. If it is nil, all of them are left out.
	MayHoldSecret func(name string) bool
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
	return c.fingerprintOf(func(name string) bool { return !isGitIndex(name) })
}

// SecretsFingerprint is a hash of the files that look secret or hold a secret.
func (c *Copy) SecretsFingerprint(looksSecret func(name string) bool) string {
	return c.fingerprintOf(func(name string) bool { return c.before[name].holdsSecret || looksSecret(name) })
}

func (c *Copy) fingerprintOf(counts func(name string) bool) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(c.before)) {
		if counts(name) {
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
	top := copiedFolder{&copier{Selection: selection, made: made}, from, to}
	if err := tree.WalkParallel(ctx, top, 0); err != nil {
		return nil, err
	}
	slices.Sort(made.LeftOut)
	return made, nil
}

type copier struct {
	Selection
	bytes atomic.Int64

	mu   sync.Mutex // guards made
	made *Copy
}

var errLeftOut = errors.New("left out")

type copiedFolder struct {
	*copier
	from *os.Root
	to   destination
}

func (f copiedFolder) Root() *os.Root { return f.from }

func (f copiedFolder) Close() {
	f.from.Close()
	f.to.close()
}

func (f copiedFolder) Visit(base, name string) (below tree.Visitor, err error) {
	copied, err := f.entry(base, name)
	if err == nil && copied.kind == folder {
		below, err = f.subfolder(base, copied.mode)
	}
	return below, f.note(name, copied, err)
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

func (f copiedFolder) entry(base, name string) (entry, error) {
	if strings.HasPrefix(base, stagePrefix) || f.LeaveOut(name) {
		return entry{}, errLeftOut
	}
	found, err := describe(f.from, base)
	if err != nil {
		return entry{}, unreadable(err)
	}
	switch found.kind {
	case special:
		return entry{}, errLeftOut
	case link:
		return found, f.to.link(base, found.target)
	case file:
		if f.bytes.Add(found.size) > f.MaxBytes {
			return entry{}, &TooLarge{name}
		}
		return f.file(base, name, found)
	case folder:
		return found, nil
	}
	return entry{}, nil
}

func (f copiedFolder) subfolder(base string, mode fs.FileMode) (tree.Visitor, error) {
	source, err := f.from.OpenRoot(base)
	if err != nil {
		return nil, unreadable(err)
	}
	dest, err := f.to.folder(base, mode)
	if err != nil {
		source.Close()
		return nil, err
	}
	return copiedFolder{f.copier, source, dest}, nil
}

// unreadable sorts the errors of reading the user's live tree.
func unreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return errLeftOut
	}
	return err
}

func (f copiedFolder) file(base, name string, found entry) (entry, error) {
	source, err := tree.Open(f.from, base)
	if err != nil {
		return entry{}, unreadable(err)
	}
	defer source.Close()
	if f.HoldsSecret != nil {
		if found.holdsSecret, err = f.HoldsSecret(source); err != nil {
			return entry{}, err
		}
	}
	if found.holdsSecret && (f.MayHoldSecret == nil || !f.MayHoldSecret(name)) {
		return entry{}, errLeftOut
	}
	return f.to.file(base, source, found)
}
