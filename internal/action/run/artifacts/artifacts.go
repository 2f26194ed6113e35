// Package artifacts brings what a command wrote under $OUT to the user's folder.
//
// Those files are untrusted. Only plain files and folders with plain names come
// over, all of them or none; none is executable, and none replaces anything.
package artifacts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const maxDepth = 32

// Rules say what may be pulled.
type Rules struct {
	MaxBytes int64
	MaxCount int // of files and folders
	// Protected reports whether a path, relative to the user's folder, must never be written.
	Protected func(name string) bool
}

// A Refusal is an artifact that the Rules forbid.
type Refusal struct {
	Name, Why string // Name is empty if the artifacts are over a cap
	Taken     bool   // the fault is only that the user's folder has that name
}

func (r *Refusal) Error() string {
	if r.Name == "" {
		return r.Why
	}
	return fmt.Sprintf("%q %s", r.Name, r.Why)
}

// A Set is the checked contents of a staging folder.
type Set struct {
	from, to string
	Files    []report.Artifact // in name order
}

// Check reads the folder from, whose command must have ended, and holds it
// against the rules and against what the folder to has. It changes nothing.
func Check(ctx context.Context, from, to string, rules Rules) (*Set, error) {
	root, err := os.OpenRoot(from)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	c := checker{root: root, rules: rules}
	if err := c.folder(ctx, "."); err != nil {
		return nil, err
	}
	slices.SortFunc(c.files, func(a, b report.Artifact) int { return strings.Compare(a.Path, b.Path) })
	set := &Set{from: from, to: to, Files: c.files}
	dest, err := os.OpenRoot(to)
	if errors.Is(err, fs.ErrNotExist) {
		return set, nil
	} else if err != nil {
		return nil, err
	}
	defer dest.Close()
	for _, file := range set.Files {
		if _, err := alreadyThere(dest, file); err != nil {
			return nil, err
		}
	}
	return set, nil
}

type checker struct {
	root  *os.Root
	rules Rules
	count int
	bytes int64
	files []report.Artifact
}

func (c *checker) folder(ctx context.Context, dir string) error {
	open, err := c.root.Open(dir)
	if err != nil {
		return err
	}
	names, err := open.Readdirnames(c.rules.MaxCount + 1)
	open.Close()
	if err != nil && err != io.EOF {
		return err
	}
	if c.count += len(names); c.count > c.rules.MaxCount {
		return &Refusal{Why: fmt.Sprintf("there are over %d files and folders", c.rules.MaxCount)}
	}
	slices.Sort(names)
	for _, name := range names {
		if err := c.entry(ctx, path.Join(dir, name)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *checker) entry(ctx context.Context, name string) error {
	if !plainName(name) {
		return &Refusal{Name: name, Why: "is not a plain name"}
	}
	info, err := c.root.Lstat(name)
	switch {
	case err != nil:
		return err
	case c.rules.Protected(name):
		return &Refusal{Name: name, Why: "would land in a protected path"}
	case info.IsDir():
		return c.folder(ctx, name)
	case info.Mode()&fs.ModeSymlink != 0, hardLinked(info):
		return &Refusal{Name: name, Why: "is a link"}
	case !info.Mode().IsRegular():
		return &Refusal{Name: name, Why: "is a device, socket or pipe"}
	case info.Size() > c.rules.MaxBytes-c.bytes:
		return &Refusal{Why: fmt.Sprintf("the files are over the cap of %s", targets.Size(c.rules.MaxBytes))}
	}
	c.bytes += info.Size()
	sum, err := digest(c.root, name)
	c.files = append(c.files, report.Artifact{Path: name, Bytes: info.Size(), SHA256: sum})
	return err
}

// plainName is true of a relative path that means the same on every system, and
// that can mislead neither a terminal nor a command that is given *.
func plainName(name string) bool {
	return filepath.IsLocal(name) && utf8.ValidString(name) && strings.Count(name, "/") < maxDepth &&
		!strings.HasPrefix(path.Base(name), "-") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || !unicode.IsGraphic(r) })
}

func digest(root *os.Root, name string) (string, error) {
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// alreadyThere reports whether an earlier pull left this very file. Anything
// else in its place, or a link on the way there, is a Refusal.
func alreadyThere(dest *os.Root, file report.Artifact) (bool, error) {
	for _, name := range append(foldersOf(file.Path), file.Path) {
		info, err := dest.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return false, nil
		case err != nil:
			return false, err
		case name != file.Path && info.IsDir():
			continue
		case name == file.Path && info.Mode().IsRegular() && info.Mode()&0o111 == 0 && info.Size() == file.Bytes:
			if sum, err := digest(dest, name); err != nil || sum == file.SHA256 {
				return err == nil, err
			}
		}
		return false, &Refusal{Name: name, Why: "is in the folder already, and an artifact replaces nothing", Taken: true}
	}
	return false, nil
}

// foldersOf lists the folders on the way to a name, outermost first.
func foldersOf(name string) []string {
	if dir := path.Dir(name); dir != "." {
		return append(foldersOf(dir), dir)
	}
	return nil
}

// Pull copies the set to the user's folder, which it makes if need be. If it
// fails, it removes what it wrote.
func (s *Set) Pull(ctx context.Context) (err error) {
	if err := os.MkdirAll(s.to, 0o755); err != nil {
		return err
	}
	source, err := os.OpenRoot(s.from)
	if err != nil {
		return err
	}
	defer source.Close()
	dest, err := os.OpenRoot(s.to)
	if err != nil {
		return err
	}
	defer dest.Close()
	var made []string
	defer func() {
		if err != nil {
			for _, name := range slices.Backward(made) {
				dest.Remove(name)
			}
		}
	}()
	for _, file := range s.Files {
		if there, err := alreadyThere(dest, file); err != nil {
			return err
		} else if there {
			continue
		}
		for _, dir := range foldersOf(file.Path) {
			if dest.Mkdir(dir, 0o755) == nil {
				made = append(made, dir)
			}
		}
		if err := pullFile(source, dest, file.Path); err != nil {
			return err
		}
		made = append(made, file.Path)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// pullFile gives a file its name only once it is whole.
func pullFile(source, dest *os.Root, name string) error {
	from, err := source.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	partial := path.Join(path.Dir(name), ".partial-"+state.NewID()[:12])
	to, err := dest.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer dest.Remove(partial)
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	// A link fails if the name was taken meanwhile, but not every disk has links.
	if err := dest.Link(partial, name); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	return dest.Rename(partial, name)
}
