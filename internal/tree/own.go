package tree

import (
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// installedFolders hold what was published, so a key in one is a sample. *@v* is a module in Go's cache.
var installedFolders = pathname.Split(`node_modules site-packages dist-packages *@v* lib/python* lib/ruby
	.git/objects`)

// OwnFiles yields the names of the plain files below a folder, but not those of toolchains and installed packages.
// It passes over what it may not read.
func OwnFiles(dir string) iter.Seq[string] {
	return func(yield func(string) bool) { yieldOwnFiles(dir, "", yield) }
}

func yieldOwnFiles(dir, parent string, yield func(string) bool) (more bool) {
	place := filepath.Join(dir, parent)
	parts := pathname.Elements(filepath.ToSlash(place))
	if pathname.Within(installedFolders, parts[max(0, len(parts)-2):]) {
		return true
	}
	children, _ := os.ReadDir(place)
	has := func(name string) bool {
		return slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Name() == name })
	}
	if isGoRoot := has("go.env") && has("VERSION"); isGoRoot || has("CACHEDIR.TAG") {
		return true
	}
	for _, child := range children {
		name := path.Join(parent, child.Name())
		if child.IsDir() && !yieldOwnFiles(dir, name, yield) {
			return false
		}
		if child.Type().IsRegular() && !yield(name) {
			return false
		}
	}
	return true
}

// HoldsSecret reports whether an open file is a secret whatever its name: it holds a private key, or is a hard link
// to a secret file in the folder or to one of the user's credentials.
func (f Filter) HoldsSecret(file *os.File) (bool, error) {
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	isSame := func(secret fs.FileInfo) bool { return os.SameFile(info, secret) }
	if info.Size() > 0 && IsHardLinked(info) && slices.ContainsFunc(f.linkedSecrets(), isSame) {
		return true, nil
	}
	return HoldsPrivateKey(file, info.Size())
}

// findLinkedSecrets lists the secret files that have another name.
func (f Filter) findLinkedSecrets() (found []fs.FileInfo) {
	add := func(place string) {
		if info, err := os.Stat(place); err == nil && info.Mode().IsRegular() && IsHardLinked(info) {
			found = append(found, info)
		}
	}
	for name := range OwnFiles(f.dir) {
		if f.LeavesOut(name) {
			add(filepath.Join(f.dir, name))
		}
	}
	for _, place := range credentialPlaces() {
		add(place)
		for name := range OwnFiles(place) {
			if pathname.IsSecret(path.Join(filepath.ToSlash(place), name)) {
				add(filepath.Join(place, name))
			}
		}
	}
	return found
}

// credentialPlaces lists the files and folders of credentials that the user's home has.
func credentialPlaces() (places []string) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	for _, pattern := range pathname.Credentials {
		matches, _ := fs.Glob(os.DirFS(home), strings.Join(pattern, "/"))
		for _, match := range matches {
			places = append(places, filepath.Join(home, match))
		}
	}
	return places
}
