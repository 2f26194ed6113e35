package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/units"
)

// Rules say what may land.
type Rules struct {
	// MaxBytes caps the added and modified files together.
	MaxBytes int64
	// Protected reports whether a relative path must never be written or removed.
	Protected func(name string) bool
	// Leaks, if not nil, reports whether an added or modified path would bring a secret along.
	Leaks func(name string) bool
}

// A Refusal is a change that the Rules forbid.
type Refusal struct {
	Path, Why string // Path is empty if the changes are over the cap
}

func (r *Refusal) Error() string {
	if r.Path == "" {
		return r.Why
	}
	return fmt.Sprintf("%q %s", r.Path, r.Why)
}

// A Conflict is a path that both the command and someone else changed.
type Conflict struct {
	Path string
}

func (c *Conflict) Error() string {
	return fmt.Sprintf("%q was changed in the workspace while the command ran", c.Path)
}

// Check returns the *Refusal or *Conflict that Apply would, and changes nothing.
func (d *Diff) Check(rules Rules) error {
	if err := d.checkRules(rules); err != nil {
		return err
	}
	root, err := os.OpenRoot(d.copy.Source)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range d.paths {
		if d.copy.before[path.Dir(name)].kind != folder && path.Dir(name) != "." {
			continue // its folder is new, and is checked itself
		}
		if !belowRealFolders(root, name) {
			return &Conflict{path.Dir(name)}
		}
		if err := d.unchanged(root, name, name); err != nil {
			return err
		}
	}
	return nil
}

// unchanged checks that what now stands at a place is what name was when it was copied.
func (d *Diff) unchanged(root *os.Root, place, name string) error {
	now, err := inspect(root, place)
	if err == nil && !now.same(d.copy.before[name]) {
		return &Conflict{name}
	}
	return err
}

// belowRealFolders reports whether no link or file stands on the way to a name.
func belowRealFolders(root *os.Root, name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if found, _ := describe(root, dir); found.kind != folder {
			return false
		}
	}
	return true
}

func (d *Diff) checkRules(rules Rules) error {
	root, err := os.OpenRoot(d.copy.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	hidden := map[string]bool{}
	for _, name := range d.copy.LeftOut {
		for ; name != "."; name = path.Dir(name) {
			hidden[name] = true
		}
	}
	room := rules.MaxBytes
	for _, name := range d.paths {
		after := d.after[name]
		switch {
		case rules.Protected(name) || strings.HasPrefix(path.Base(name), stagePrefix):
			return &Refusal{name, "is a protected path"}
		case hidden[name]:
			return &Refusal{name, "would replace something that was left out of the copy"}
		case !filepath.IsLocal(name):
			return &Refusal{name, "is not a usable name on this system"}
		case after.kind == special:
			return &Refusal{name, "is a device, socket or pipe"}
		case after.setsID():
			return &Refusal{name, "is setuid or setgid"}
		case after.kind == link && !staysInside(root, name, after.target):
			return &Refusal{name, "is a link that leads out of the workspace"}
		case after.kind == link && rules.Protected(path.Join(path.Dir(name), after.target)):
			return &Refusal{name, "is a link to a protected path"}
		case after.size > room:
			return &Refusal{Why: fmt.Sprintf("the changed files are over the cap of %s", units.Size(rules.MaxBytes))}
		case after.kind != absent && rules.Leaks != nil && rules.Leaks(name):
			return &Refusal{name, "holds one of the run's secrets"}
		}
		room -= after.size
	}
	return nil
}

// staysInside judges a link in the copy. A ".." after another name is refused,
// since its meaning shifts if that name ever becomes a link.
func staysInside(root *os.Root, name, target string) bool {
	target = filepath.ToSlash(target)
	descended := false
	for part := range strings.SplitSeq(target, "/") {
		if part == ".." && descended {
			return false
		}
		descended = descended || (part != ".." && part != ".")
	}
	if path.IsAbs(target) || filepath.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return false
	}
	_, err := root.Stat(name) // fails on a chain of links that leaves the root
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
