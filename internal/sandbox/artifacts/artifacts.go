// Package artifacts brings what a command wrote under $OUT to the user's folder.
//
// Those files are untrusted. Only plain files and folders with plain names come
// over, all of them or none; none is executable, and none replaces a file of the user's.
package artifacts

import (
	"cmp"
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

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

const maxDepth = 32

// Rules say what may be pulled.
type Rules struct {
	MaxBytes int64
	MaxCount int // of files and folders
	// Protected reports whether a path, relative to the user's folder, must never be written.
	Protected func(name string) bool
	// Replaceable, if not nil, reports whether a file in the user's folder may be replaced.
	Replaceable func(name string) bool
	// AcceptsExecutable lets an executable with an artifact's contents stand for it, as after an apply of that file.
	AcceptsExecutable bool
	// Mask, if not nil, takes the secrets out of a name.
	Mask func(name string) string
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
	rules    Rules
	present  map[string]bool   // the files that the folder has already
	Files    []report.Artifact // in name order
}

// List reads the folder from, whose command must have ended, and holds it against the rules.
func List(ctx context.Context, from string, rules Rules) ([]report.Artifact, error) {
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
	return c.files, nil
}

// Check is List, and also holds the files against what the folder to has. It changes nothing there.
func Check(ctx context.Context, from, to string, rules Rules) (*Set, error) {
	files, err := List(ctx, from, rules)
	if err != nil {
		return nil, err
	}
	set := &Set{from: from, to: to, rules: rules, present: map[string]bool{}, Files: files}
	return set, set.checkPlaces()
}

func (s *Set) checkPlaces() error {
	dest, err := os.OpenRoot(s.to)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dest.Close()
	for _, file := range s.Files {
		if err := s.checkPlace(dest, file); err != nil {
			return err
		}
	}
	return nil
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
		name, err := c.mask(dir, name)
		if err == nil {
			err = c.entry(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// mask renames an entry whose name holds a secret, and returns its path.
func (c *checker) mask(dir, base string) (string, error) {
	name := path.Join(dir, base)
	if c.rules.Mask == nil || c.rules.Mask(base) == base {
		return name, nil
	}
	masked := path.Join(dir, c.rules.Mask(base))
	if _, err := c.root.Lstat(masked); err == nil {
		return "", &Refusal{Name: masked, Why: "is the name of two files, once the secret in it is masked"}
	}
	return masked, c.root.Rename(name, masked)
}

func (c *checker) entry(ctx context.Context, name string) error {
	if !plainName(name) {
		return &Refusal{Name: name, Why: "is not a plain name"}
	}
	if c.rules.Mask != nil && c.rules.Mask(name) != name {
		return &Refusal{Name: c.rules.Mask(name), Why: "has a secret in its path"}
	}
	info, err := c.root.Lstat(name)
	switch {
	case err != nil:
		return err
	case c.rules.Protected(name):
		return &Refusal{Name: name, Why: "would land in a protected path"}
	case info.IsDir():
		return c.folder(ctx, name)
	case info.Mode()&fs.ModeSymlink != 0, tree.IsHardLinked(info):
		return &Refusal{Name: name, Why: "is a link"}
	case !info.Mode().IsRegular():
		return &Refusal{Name: name, Why: "is a device, socket or pipe"}
	case info.Size() > c.rules.MaxBytes-c.bytes:
		return &Refusal{Why: fmt.Sprintf("the files are over the cap of %s", units.Size(c.rules.MaxBytes))}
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

// checkPlace accepts a free name, the very same file, or a file that may be replaced.
// Anything else in its place, or a link on the way there, is a Refusal.
func (s *Set) checkPlace(dest *os.Root, file report.Artifact) error {
	for _, name := range append(foldersOf(file.Path), file.Path) {
		info, err := dest.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case name != file.Path && info.IsDir():
			continue
		case name != file.Path || !info.Mode().IsRegular():
		case s.isSame(dest, file, info):
			s.present[name] = true
			return nil
		case s.rules.Replaceable != nil && s.rules.Replaceable(name):
			return nil
		}
		return &Refusal{Name: name, Why: "is in the folder already", Taken: true}
	}
	return nil
}

func (s *Set) isSame(dest *os.Root, file report.Artifact, there fs.FileInfo) bool {
	if there.Size() != file.Bytes || (there.Mode()&0o111 != 0 && !s.rules.AcceptsExecutable) {
		return false
	}
	sum, err := digest(dest, file.Path)
	return err == nil && sum == file.SHA256
}

// foldersOf lists the folders on the way to a name, outermost first.
func foldersOf(name string) []string {
	if dir := path.Dir(name); dir != "." {
		return append(foldersOf(dir), dir)
	}
	return nil
}

// New lists the files that a Pull has to write.
func (s *Set) New() []report.Artifact {
	return slices.DeleteFunc(slices.Clone(s.Files), func(file report.Artifact) bool { return s.present[file.Path] })
}

// Names lists their paths.
func (s *Set) Names() []string {
	var names []string
	for _, file := range s.New() {
		names = append(names, file.Path)
	}
	return names
}

// Pull lands the set in the user's folder, which it makes if need be. It is a
// changes.Diff.Apply, and keeps its journal in the folder records.
func (s *Set) Pull(ctx context.Context, records string) error {
	if err := os.MkdirAll(s.to, 0o755); err != nil {
		return err
	}
	delivery, err := changes.Delivery(s.from, s.to, s.Names())
	// The delivery would replace what has appeared since the check.
	if err := cmp.Or(s.checkPlaces(), err); err != nil {
		return err
	}
	return delivery.Apply(ctx, changes.Rules{MaxBytes: s.rules.MaxBytes, Protected: s.rules.Protected}, records)
}
