// Package mounts decides which folders of this machine a sandbox may see.
package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/pathname"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

var (
	// closedTrees belong to the system or to the sandbox, with all that lies below them.
	closedTrees = strings.Fields(`/etc /proc /sys /dev /run /boot /var/run /var/lib/docker
		/private/etc /private/var/run /workspace /out /cache`)
	// wideFolders hold other people's files. A folder below one may be mounted.
	wideFolders = strings.Fields(`/home /Users /root /tmp /var /var/lib /var/tmp /private/tmp
		/usr /bin /sbin /lib /lib64`)
)

// A Folder is one of a target's mounts.
type Folder struct {
	Named string // absolute, as the target gives it
	Real  string // with no link in it
}

// Resolve checks a target's mounts by where they lead now. It is quick, for use before each run.
func Resolve(home state.Home, target targets.Target) ([]Folder, error) {
	var folders []Folder
	for _, given := range target.Mounts {
		folder, err := resolve(home, given)
		if err != nil {
			return nil, refusal(target, given, err)
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

// Inspect is Resolve, and also looks through each folder for sockets.
func Inspect(home state.Home, target targets.Target) error {
	folders, err := Resolve(home, target)
	for i, folder := range folders {
		if socket := findSocket(folder.Real); socket != "" {
			return refusal(target, target.Mounts[i], holdsSocket(socket))
		}
	}
	return err
}

func refusal(target targets.Target, given string, cause error) error {
	others := slices.DeleteFunc(slices.Clone(target.Mounts), func(mount string) bool { return mount == given })
	return fault.New(report.ConfigInvalid, fault.Ours("set %s %s", target.Name, "mounts="+strings.Join(others, ",")),
		"mounts can't have %s, which %v", given, cause)
}

// A read-only mount does not stop a connection to a socket.
func holdsSocket(socket string) error { return fmt.Errorf("holds the socket %s", fault.Tilde(socket)) }

func resolve(home state.Home, given string) (Folder, error) {
	named, err := textfile.ExpandHome(given)
	if err != nil {
		return Folder{}, err
	}
	folder := Folder{Named: filepath.Clean(named)}
	folder.Real, err = filepath.EvalSymlinks(folder.Named)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return folder, fmt.Errorf("can't be opened: %w", err)
	}
	if info, err := os.Stat(folder.Real); err != nil || !info.IsDir() {
		return folder, errors.New("is not a folder")
	}
	if err := checkPlace(home, folder.Named); err != nil {
		return folder, err
	}
	if err := checkPlace(home, folder.Real); err != nil {
		return folder, fmt.Errorf("leads to %s, and that %w", fault.Tilde(folder.Real), err)
	}
	if socket := boundSocket(folder); socket != "" {
		return folder, holdsSocket(socket)
	}
	return folder, nil
}

func checkPlace(home state.Home, folder string) error {
	userHome, err := os.UserHomeDir()
	if err != nil {
		return fmt.Errorf("may be your home folder: %w", err)
	}
	overlaps := func(other string) bool { return Overlap(folder, realPath(other)) }
	parts := pathname.Elements(filepath.ToSlash(folder))
	switch parent := filepath.Dir(folder); {
	case Within(realPath(userHome), folder):
		return errors.New("is or holds your home folder")
	case overlaps(home.Dir):
		return errors.New("overlaps spark-remote's own home")
	case pathname.Within(pathname.Credentials, parts), pathname.Within(pathname.Secret, parts),
		slices.ContainsFunc(credentialsIn(userHome), overlaps), len(credentialFoldersIn(folder)) > 0:
		return errors.New("is or holds a place where credentials are kept")
	case slices.ContainsFunc(closedTrees, func(tree string) bool {
		return Overlap(folder, tree) && !isInHome(folder, userHome)
	}),
		slices.Contains(wideFolders, folder), parent == "/home", parent == "/Users":
		return errors.New("belongs to the system, to another user or to the sandbox")
	}
	return nil
}

func isInHome(folder, userHome string) bool {
	return filepath.Dir(userHome) != userHome && Within(folder, userHome)
}

// credentialsIn lists the credential files and folders that a home has.
func credentialsIn(home string) []string {
	var found []string
	for _, pattern := range pathname.Credentials {
		matches, _ := fs.Glob(os.DirFS(home), strings.Join(pattern, "/"))
		for _, match := range matches {
			found = append(found, filepath.Join(home, match))
		}
	}
	return found
}

// credentialFoldersIn leaves files out, since toolchains ship some such as .npmrc.
func credentialFoldersIn(folder string) []string {
	return slices.DeleteFunc(credentialsIn(folder), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !info.IsDir()
	})
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Within reports whether a path is a folder or lies below it.
func Within(path, folder string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

// Overlap reports whether either path is within the other.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }

// boundSocket asks Linux for a socket that is in use below a folder.
func boundSocket(folder Folder) string {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		_, rest, hasPath := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if path := "/" + rest; hasPath && (Within(path, folder.Real) || Within(path, folder.Named)) {
			if _, err := os.Lstat(path); err == nil {
				return path
			}
		}
	}
	return ""
}

func findSocket(folder string) (socket string) {
	filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSocket {
			socket = path
			return fs.SkipAll
		}
		return nil
	})
	return socket
}
