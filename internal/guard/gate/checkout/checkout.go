// Package checkout asks git what a working tree has committed, and what it ignores.
//
// A repository's settings can name programs, and none of them may run here. So only plumbing that reads objects, the
// index and names is used. Git never compares a file, since that starts filters and enters submodules.
package checkout

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Checkout is one working tree. Paths are absolute, with forward slashes. It is not safe for concurrent use.
type Checkout struct {
	Top string

	ctx     context.Context
	folders map[place]map[string]entry // as far as they have been read
	// The process that reads objects, once it has been started.
	reader   *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
}

// Top returns the nearest folder that is or holds name and has a .git, or "".
func Top(name string) string {
	for ; name != path.Dir(name); name = path.Dir(name) {
		if _, err := os.Lstat(name + "/.git"); err == nil {
			return name
		}
	}
	return ""
}

// Open starts nothing yet. Every question fails once ctx has ended.
func Open(ctx context.Context, top string) *Checkout {
	return &Checkout{Top: top, ctx: ctx, folders: map[place]map[string]entry{}}
}

// Close ends the process that reads objects.
func (c *Checkout) Close() {
	if c.reader != nil {
		c.reader.Process.Kill()
		c.reader.Wait()
	}
}

func (c *Checkout) git(dir string, args ...string) *exec.Cmd {
	own := []string{"--no-pager", "-c", "core.fsmonitor=false", "--git-dir", c.Top + "/.git", "--work-tree", c.Top}
	git := exec.CommandContext(c.ctx, "git", append(own, args...)...)
	git.Dir = dir
	git.WaitDelay = 100 * time.Millisecond
	git.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	// A partial clone would fetch a missing object, through a program that its settings name.
	git.Env = append(git.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_OPTIONAL_LOCKS=0")
	if strings.HasPrefix(filepath.ToSlash(git.Path), c.Top+"/") {
		git.Err = errors.New("the checkout supplies the git on PATH")
	}
	return git
}

// names runs a command that lists names relative to the top.
func (c *Checkout) names(git *exec.Cmd) ([]string, error) {
	out, err := git.Output()
	var names []string
	for name := range bytes.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }) {
		names = append(names, path.Join(c.Top, string(name)))
	}
	return names, err
}

// Tracked lists the files of the index that a pathspec selects in dir.
func (c *Checkout) Tracked(dir, pathspec string) ([]string, error) {
	return c.names(c.git(dir, "ls-files", "-z", "--full-name", "--", pathspec))
}

// Staged lists the files in which the index differs from the last commit.
func (c *Checkout) Staged(dir, pathspec string) ([]string, error) {
	return c.names(c.git(dir, "diff-index", "-z", "--cached", "--name-only", "--no-renames",
		"--ignore-submodules", "HEAD", "--", pathspec))
}

// Untracked lists the other files, and the folders that hold only such files.
func (c *Checkout) Untracked(dir, pathspec string, withIgnored bool) ([]string, error) {
	args := []string{"ls-files", "-z", "--full-name", "--others", "--directory"}
	if !withIgnored {
		args = append(args, "--exclude-standard")
	}
	return c.names(c.git(dir, append(args, "--", pathspec)...))
}

// Ignores reports whether git's patterns cover a path. It is false where git can't tell.
func (c *Checkout) Ignores(name string) bool {
	return c.git(c.Top, "check-ignore", "--quiet", "--no-index", "--", "."+name[len(c.Top):]).Run() == nil
}

// Main returns the checkout of which top is a linked worktree, or else top.
func Main(top string) string {
	if info, err := os.Lstat(top + "/.git"); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return top
	}
	text, _ := os.ReadFile(top + "/.git")
	folder := filepath.ToSlash(strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:")))
	if !filepath.IsAbs(folder) {
		folder = path.Join(top, folder)
	}
	repository, _, isLinked := strings.Cut(folder, "/worktrees/")
	if main, _, isUsual := strings.Cut(folder, "/.git/worktrees/"); isUsual {
		return main
	} else if isLinked { // of a bare repository
		return repository
	}
	return top
}
