package deploy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

// The limits of one release.
const (
	maxBytes   = 4 << 30
	maxEntries = 200_000
)

// A folder is the listing of what --from names. No name in it leads out of root.
type folder struct {
	dir     string
	root    *os.Root
	filter  tree.Filter
	entries []tree.Entry
	leftOut []string

	include []string // patterns
	shared  []string
	uploads backend.Uploads

	// parent is the folder of the file that was opened last, which spares most of the system calls for the next.
	parent     *os.Root
	parentName string
}

// admit applies the rules that a guarded run has for its workspace, and lists the folder.
func (f *folder) admit(ctx context.Context, home state.Home) error {
	settings, err := policy.Load(home)
	if err != nil {
		return err
	}
	resolved, err := realPath(f.dir)
	if err != nil {
		return err
	}
	realHome, err := realPath(home.Dir)
	if err != nil {
		return err
	}
	files := settings.Gate.Files
	rules := tree.NewRules(files.Secret, files.Protected)
	why := tree.OffLimits(filepath.ToSlash(resolved), slices.Concat(files.Read, files.Write))
	switch {
	case mounts.Within(resolved, realHome):
		why = "is spark-remote's own home"
	case why == "" && rules.IsSecret(filepath.ToSlash(resolved)):
		why = "is a folder of secrets"
	}
	if why != "" {
		return fault.New(report.PolicyDenied, fault.Ours("deploy --help"),
			"%s %s, so it can't be a release", f.dir, why)
	}
	f.filter = rules.Below(resolved, realHome)
	return f.list(ctx, newIgnorer(ctx, f.uploads, resolved))
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// list leaves the search for private keys to pack, so a folder past the limits is refused at once.
func (f *folder) list(ctx context.Context, ignored *ignorer) error {
	var total int64
	return tree.Walk(ctx, f.dir, func(entry tree.Entry) error {
		isIgnored, err := ignored.ignores(entry)
		if err != nil {
			return err
		}
		if isIgnored || f.leavesOut(entry) {
			f.leftOut = append(f.leftOut, entry.Name)
			return fs.SkipDir
		}
		if entry.Link != "" && isWithinAny(entry.Name, f.shared) && !isWithinAny(path.Dir(entry.Name), f.shared) {
			return nil // The host makes this link.
		}
		if err := f.check(entry); err != nil {
			return err
		}
		f.entries = append(f.entries, entry)
		total += entry.FileSize()
		if total > maxBytes || len(f.entries) > maxEntries {
			return fault.New(report.PolicyDenied, fault.OnClient("du -sh %s", f.dir),
				"%s is past the limit for a release, which is %v and %d files and folders",
				f.dir, units.Size(maxBytes), maxEntries)
		}
		return nil
	})
}

// leavesOut is false for a secret that --include names. No pattern opens our home, or what the policy lists.
func (f *folder) leavesOut(entry tree.Entry) bool {
	name := entry.Name
	switch {
	case path.Base(name) == ".git":
		return true
	case len(f.include) == 0:
		return f.filter.LeavesOut(name)
	case !f.filter.LeavesOut(name):
		// A folder of secrets that --include has opened shows only what that names.
		return f.filter.LeavesOut(path.Dir(name)) && !tree.MatchesAny(f.include, name)
	case f.filter.IsBarred(name):
		return true
	case entry.Mode.IsDir() && !f.filter.LeavesOut(path.Dir(name)):
		return !tree.NamesFolder(f.include, name)
	}
	return !tree.MatchesAny(f.include, name) && !tree.NamesFolder(f.include, name)
}

// check refuses what no release may hold.
func (f *folder) check(entry tree.Entry) error {
	isAboveShared := func(name string) bool { return isWithin(path.Dir(path.Clean(name)), entry.Name) }
	switch {
	case entry.Mode.IsDir():
	case slices.ContainsFunc(f.shared, isAboveShared):
		return f.refuse(entry.Name, "is no folder, but a shared path lies below it")
	case entry.Mode.IsRegular():
		if entry.Mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
			return f.refuse(entry.Name, "has the setuid or setgid bit")
		}
	case entry.Mode&fs.ModeSymlink != 0:
		if f.leadsOut(entry.Name, entry.Link) {
			return f.refuse(entry.Name,
				"is a link that leads out of the folder (for the app's data, list it in shared)")
		}
	default:
		return f.refuse(entry.Name, "is a device, a pipe or a socket")
	}
	return nil
}

// leadsOut judges a link as it is written, and as it resolves through other links.
func (f *folder) leadsOut(name, link string) bool {
	if filepath.IsAbs(link) || !filepath.IsLocal(filepath.Join(path.Dir(name), link)) {
		return true
	}
	_, err := f.root.Stat(name)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

func (f *folder) open(name string) (*os.File, error) {
	if dir := path.Dir(name); f.parent == nil || f.parentName != dir {
		f.closeParent()
		parent, err := f.root.OpenRoot(dir)
		if err != nil {
			return nil, err
		}
		f.parent, f.parentName = parent, dir
	}
	return tree.Open(f.parent, path.Base(name))
}

func (f *folder) closeParent() {
	if f.parent != nil {
		f.parent.Close()
		f.parent = nil
	}
}

func (f *folder) refuse(name, why string) error {
	return fault.New(report.PolicyDenied, fault.OnClient("ls -ld %s", filepath.Join(f.dir, name)),
		"%q %s, so the folder can't be a release", name, why)
}

// requireProgram refuses a release that could not start.
func (f *folder) requireProgram(app App, leftOut []string) error {
	if len(app.Start) == 0 {
		return nil
	}
	name := path.Clean(app.Start[0])
	info, err := f.root.Stat(name)
	switch {
	case err != nil || !info.Mode().IsRegular() || f.leavesOut(tree.Entry{Name: name}):
		return fault.New(report.PolicyDenied, fault.OnClient("ls -l %s", f.dir),
			"the app starts %q, but the release has no such file", name)
	case f.isAmong(info, leftOut):
		return fault.New(report.PolicyDenied, fault.OnClient("grep -c 'PRIVATE KEY' %s", filepath.Join(f.dir, name)),
			"the app starts %q, which is left out because it holds a secret such as a private key", name)
	case info.Mode()&0o100 == 0:
		return fault.New(report.PolicyDenied, fault.OnClient("chmod +x %s", filepath.Join(f.dir, name)),
			"the app starts %q, which is not executable", name)
	}
	return nil
}

// isAmong reports whether one of the names is that very file, which may have been reached through a link.
func (f *folder) isAmong(file fs.FileInfo, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		other, err := f.root.Lstat(name)
		return err == nil && os.SameFile(file, other)
	})
}
