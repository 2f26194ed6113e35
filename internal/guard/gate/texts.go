package gate

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
)

// This file gives package programs the scripts and manifests that a call leads to.

// readable resolves a name, and is true of a plain file that is in scope and holds no secret.
func (s *Session) readable(name string) (resolved string, ok bool) {
	resolved, sure := s.scope.resolve(name)
	_, relative, inScope := s.scope.rootOf(resolved, programs.Read)
	if !sure || !inScope || s.IsSecret(relative) || slices.Contains(devices, resolved) {
		return "", false
	}
	info, err := os.Stat(resolved)
	return resolved, err == nil && info.Mode().IsRegular()
}

func (s *Session) textOf(name string, limit int64) (text string, ok bool) {
	resolved, ok := s.readable(name)
	if !ok {
		return "", false
	}
	text, err := textfile.Load(resolved, limit)
	return text, err == nil
}

func (s *Session) startOf(name string) string {
	resolved, ok := s.readable(name)
	if !ok {
		return ""
	}
	file, err := os.Open(resolved)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	return string(start)
}

// isSettled is true of a file that is as it was committed, or belongs to a toolchain or a dependency.
func (s *Session) isSettled(name string) bool {
	name, _ = s.scope.resolve(name)
	root, relative, _ := s.scope.rootOf(name, programs.Execute)
	if !root.writable || pathname.Within(dependencyNames, pathname.Elements(relative)) {
		return true
	}
	d, end := s.scope.openDisk(s.diskDeadline)
	defer end()
	repository := d.checkoutOf(path.Dir(name))
	return repository != nil && repository.Restores(name)
}

func filesMatching(pattern string) []string {
	if !strings.ContainsAny(pattern, wildcards) {
		return []string{pattern}
	}
	budget := maxMatches
	return expand(pattern, &budget)
}
