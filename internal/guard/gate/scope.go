package gate

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

const (
	maxLinks   = 40
	maxPath    = 4096
	maxMatches = 2000    // folder entries that one call's patterns are held against
	maxEntries = 200_000 // the same, for one pattern whose files would be lost
	wildcards  = "*?["
)

// A root is a folder in scope. Paths here are absolute and clean, with forward slashes.
type root struct {
	path     string
	writable bool
}

// A scope knows where paths lead on this machine.
type scope struct {
	workspace string // resolved
	roots     []root
	homes     []string // the user's, as given and as resolved
	ours      []string // spark-remote's own
	hookFiles []string
	everyday  *everydayScope // nil under the strict preset
}

// newScope takes an absolute workspace, which may be empty.
func (g *Gate) newScope(workspace string) *scope {
	s := &scope{}
	add := func(writable bool, folders ...string) {
		for _, folder := range folders {
			for _, spelling := range s.spellings(folder) {
				s.roots = append(s.roots, root{spelling, writable})
			}
		}
	}
	s.homes = s.spellings(userHome())
	s.ours = slices.Concat(s.spellings(g.home.Dir), s.spellings(s.homes[0]+"/.spark-remote"))
	if workspace != "" {
		add(true, workspace)
		s.workspace = s.roots[len(s.roots)-1].path
	}
	add(true, g.policy.Gate.Files.Write...)
	add(false, g.policy.Gate.Files.Read...)
	s.roots = append(s.roots, root{programs.TempDir, true})
	return s
}

// spellings gives a folder as it is given and as it resolves.
func (s *scope) spellings(folder string) []string {
	given := path.Clean(filepath.ToSlash(folder))
	resolved, _ := s.resolve(given)
	return slices.Compact([]string{given, resolved})
}

func (s *scope) place(dir string) programs.Place {
	at := programs.Place{Dir: dir, Workspace: s.workspace, Home: s.homes[0], IsDir: isDir, Exists: exists}
	if s.everyday != nil {
		at.Everyday = true
		at.IsScratch = s.isScratchRepository
		at.Known = everydayVariables()
	}
	return at
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// below gives name relative to folder, if it is that folder or inside it.
func below(folder, name string) (relative string, ok bool) {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	return strings.TrimPrefix(rest, "/"), ok && (rest == "" || rest[0] == '/')
}

// belowAny ignores case, so it is only for what narrows the scope.
func belowAny(folders []string, name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, ok := below(strings.ToLower(folder), name)
		return ok
	})
}

// holdsAny reports whether a folder is one of the paths, or is above one.
func holdsAny(folder string, paths []string) bool {
	return slices.ContainsFunc(paths, func(name string) bool { return belowAny([]string{folder}, name) })
}

// inAny is belowAny for what widens the scope, where case counts.
func inAny(folders []string, name string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, ok := below(folder, name)
		return ok
	})
}

// rootOf prefers a root that may be written.
func (s *scope) rootOf(name string, how programs.Access) (found root, relative string, ok bool) {
	found, relative, ok = rootAmong(s.roots, name)
	if s.everyday == nil {
		return found, relative, ok
	}
	if own, rest, inside := s.agentRootOf(name); inside && (own.writable || !ok) {
		return own, rest, true
	}
	if !found.writable {
		if wider, rest, inside := s.everydayRootOf(name, how); inside {
			return wider, rest, true
		}
	}
	if !ok && (how == programs.Look || how == programs.Read) {
		if top, inside := s.neighbourOf(name); inside {
			relative, _ = below(top, name)
			return root{path: top}, relative, true
		}
	}
	return found, relative, ok
}

func rootAmong(roots []root, name string) (found root, relative string, ok bool) {
	for _, r := range roots {
		rest, inside := below(r.path, name)
		permitsMore := r.writable && !found.writable
		if inside && (!ok || permitsMore) {
			found, relative, ok = r, rest, true
		}
	}
	return found, relative, ok
}

// resolve follows links as the kernel would, one element at a time. What does not exist yet is taken as it is
// spelled. It reports false if a link or a folder on the way can't be read.
func (s *scope) resolve(name string) (resolved string, sure bool) {
	resolved, rest := filepath.VolumeName(name), name
	rest = rest[len(resolved):]
	if inside, ok := below(s.workspace, name); ok && s.workspace != "" {
		resolved, rest = strings.TrimSuffix(s.workspace, "/"), inside
	}
	sure = true
	for links := 0; rest != ""; {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		switch next := resolved + "/" + element; {
		case element == "" || element == ".":
		case element == "..":
			resolved = resolved[:max(strings.LastIndex(resolved, "/"), len(filepath.VolumeName(resolved)))]
		case len(next) > maxPath:
			return path.Clean(next), false
		case strings.Contains(next, shellscan.Token):
			resolved = next
		default:
			info, err := os.Lstat(next)
			if err != nil || info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 { // a junction on Windows is irregular
				sure = sure && (err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR))
				resolved = next
				continue
			}
			target, err := os.Readlink(next)
			links++
			if err != nil || links > maxLinks {
				return next, false
			}
			target = filepath.ToSlash(target)
			if filepath.IsAbs(target) {
				resolved = filepath.VolumeName(target)
				target = target[len(resolved):]
			}
			rest = target + "/" + rest
		}
	}
	return path.Clean(resolved + "/"), sure
}
