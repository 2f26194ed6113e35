package gate

import (
	"os"
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/checkout"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
)

// This file tells the folders around a workspace apart: other checkouts, and scratch space.

// neighbourOf returns the checkout that holds a path, if that is a worktree of the workspace's repository, holds the
// workspace, or lies near it.
func (s *scope) neighbourOf(name string) (top string, ok bool) {
	ours, shared := checkout.Main(s.workspace), sharedFolders()
	for top = checkout.Top(name); top != "" && !holdsAny(top, shared); top = checkout.Top(path.Dir(top)) {
		main := checkout.Main(top)
		if main == ours || inAny([]string{top}, s.workspace) {
			return top, true
		}
		if isNear(top, s.workspace, shared) || isNear(main, ours, shared) {
			return top, true
		}
	}
	return "", false
}

// isNear is true of ~/code/b and ~/code/a, and of ~/code/y/b and ~/code/x/a. A hidden checkout is some program's store.
func isNear(other, ours string, shared []string) bool {
	if strings.HasPrefix(path.Base(other), ".") {
		return false
	}
	above := path.Dir(path.Dir(ours))
	isCousin := path.Dir(path.Dir(other)) == above && !holdsAny(above, shared)
	return isCousin || path.Dir(other) == path.Dir(ours)
}

// isScratch is true of the temp folder and of the agent's own folders, where nothing is kept for long.
func (s *scope) isScratch(name string) bool {
	if inAny([]string{programs.TempDir}, name) {
		return true
	}
	if s.everyday == nil {
		return false
	}
	if own, _, ok := s.agentRootOf(name); ok {
		return own.writable
	}
	if _, _, isListed := rootAmong(s.roots, name); isListed {
		return false
	}
	found, relative, ok := s.everydayRootOf(name, programs.Write)
	top, _, _ := strings.Cut(relative, "/")
	// A workspace may itself lie in the temp folder, with other work beside it.
	return ok && found.writable && !inAny([]string{found.path + "/" + top}, s.workspace)
}

// isScratchRepository is false for a linked worktree, which shares its branches and settings with another checkout.
func (s *scope) isScratchRepository(dir string) bool {
	dir, sure := s.resolve(dir)
	top := checkout.Top(dir)
	if !sure || !s.isScratch(dir) || top == "" {
		return sure && s.isScratch(dir)
	}
	info, err := os.Lstat(top + "/.git")
	return err == nil && info.IsDir() && s.isScratch(top)
}
