package deploy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/report"
)

// The limits of one release.
const (
	maxBytes   = 4 << 30
	maxEntries = 200_000
)

// A folder is the listing of what --from names. No name in it leads out of root.
type folder struct {
	dir      string
	root     *os.Root
	isSecret func(name string) bool
	entries  []entry
	leftOut  []string
}

type entry struct {
	name, link string
	mode       fs.FileMode
	size       int64
}

// admit applies the rules that a guarded run has for its workspace, and lists the folder.
func (f *folder) admit(ctx context.Context, home state.Home) error {
	rules, err := policy.Load(home)
	if err != nil {
		return err
	}
	g, err := gate.Open(home, rules)
	if err != nil {
		return err
	}
	f.isSecret = g.IsSecret
	resolved, err := filepath.Abs(f.dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return err
	}
	why := g.OffLimits(filepath.ToSlash(resolved), false)
	if why == "" && g.IsSecret(filepath.ToSlash(resolved)) {
		why = "is a folder of secrets"
	}
	if realHome, _ := filepath.EvalSymlinks(home.Dir); resolved == realHome {
		why = "is spark-remote's own home"
	}
	if why != "" {
		return fault.New(report.PolicyDenied, fault.Ours("deploy --help"), "%s %s, so it can't be a release", f.dir, why)
	}
	return f.list(ctx)
}

// list reads no file, so a folder past the limits is refused at once.
func (f *folder) list(ctx context.Context) error {
	var total int64
	// The standard walk refuses a name that is not UTF-8.
	var walk func(parent string) error
	walk = func(parent string) error {
		children, err := os.ReadDir(filepath.Join(f.dir, parent))
		if err != nil {
			return err
		}
		for _, child := range children {
			name := path.Join(parent, child.Name())
			if child.Name() == ".git" || f.isSecret(name) {
				f.leftOut = append(f.leftOut, name)
				continue
			}
			found, err := f.describe(name, child)
			if err != nil {
				return err
			}
			f.entries = append(f.entries, found)
			total += found.size
			if total > maxBytes || len(f.entries) > maxEntries {
				return fault.New(report.PolicyDenied, fault.OnClient("du -sh %s", f.dir),
					"%s is past the limit for a release, which is %v and %d files and folders", f.dir, units.Size(maxBytes), maxEntries)
			}
			if child.IsDir() {
				if err := walk(name); err != nil {
					return err
				}
			}
		}
		return ctx.Err()
	}
	return walk("")
}

func (f *folder) describe(name string, child fs.DirEntry) (entry, error) {
	info, err := child.Info()
	if err != nil {
		return entry{}, err
	}
	found := entry{name: name, mode: info.Mode()}
	switch {
	case info.IsDir():
	case info.Mode().IsRegular() && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0:
		err = f.refuse(name, "has the setuid or setgid bit")
	case info.Mode().IsRegular():
		found.size = info.Size()
	case info.Mode()&fs.ModeSymlink != 0:
		found.link, err = f.root.Readlink(name)
		if err == nil && f.leadsOut(name, found.link) {
			err = f.refuse(name, "is a link that leads out of the folder")
		}
	default:
		err = f.refuse(name, "is a device, a pipe or a socket")
	}
	return found, err
}

// leadsOut judges a link as it is written, and as it resolves through other links.
func (f *folder) leadsOut(name, link string) bool {
	if filepath.IsAbs(link) || !filepath.IsLocal(filepath.Join(path.Dir(name), link)) {
		return true
	}
	_, err := f.root.Stat(name)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

func (f *folder) refuse(name, why string) error {
	return fault.New(report.PolicyDenied, fault.OnClient("ls -ld %s", filepath.Join(f.dir, name)), "%q %s, so the folder can't be a release", name, why)
}

// requireProgram refuses a release that could not start.
func (f *folder) requireProgram(app App) error {
	if len(app.Start) == 0 {
		return nil
	}
	name := path.Clean(app.Start[0])
	info, err := f.root.Stat(name)
	switch {
	case err != nil || !info.Mode().IsRegular() || f.isSecret(name):
		return fault.New(report.PolicyDenied, fault.OnClient("ls -l %s", f.dir), "the app starts %q, but the release has no such file", name)
	case info.Mode()&0o100 == 0:
		return fault.New(report.PolicyDenied, fault.OnClient("chmod +x %s", filepath.Join(f.dir, name)), "the app starts %q, which is not executable", name)
	}
	return nil
}

// isPrivateKey finds a key under a name that does not say so.
func isPrivateKey(file io.ReaderAt) bool {
	var start [64]byte
	n, _ := file.ReadAt(start[:], 0)
	line, _, _ := strings.Cut(string(bytes.TrimSpace(start[:n])), "\n")
	return (strings.HasPrefix(line, "-----BEGIN ") && strings.Contains(line, "PRIVATE KEY")) || strings.HasPrefix(line, "PuTTY-User-Key-File")
}
