package gate

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/checkout"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file asks whether git could bring back what a call removes or overwrites.

// A cause says why something could not be brought back. It is empty if nothing would be lost.
type cause string

const (
	isEdited      cause = "a file has changes that are not committed"
	isUncommitted cause = "a file is in no commit"
	isRepository  cause = "a folder holds a repository"
	isResolved    cause = "a file was edited after git had stopped"
	isUnlisted    cause = "the archive can't be listed, and the folder has files that are in no commit"
)

// These say why nobody could tell what would be lost.
const (
	isLate       cause = "the files could not be checked in time"
	isTooMany    cause = "a pattern matches too many files to check"
	isClosed     cause = "this account may not look at the path"
	isUnnamed    cause = "the folder is not known until the command runs"
	isOutsideGit cause = "the folder is in no git repository"
	isUnread     cause = "git could not read the repository"
)

// instead is empty where the rule's own advice holds. Git neither commits nor stashes what it ignores.
func (why cause) instead() string {
	switch why {
	case isUncommitted, isRepository:
		return "rename it to keep a copy, or use another path"
	case isResolved:
		return "keep the edits first, as with git diff HEAD > edits.patch"
	case isUnlisted:
		return "unpack it into a new folder"
	case isOutsideGit:
		return "run it in the repository's folder"
	}
	return ""
}

// A lossCheck judges the losses of one call.
type lossCheck struct {
	*disk
	earlier *origins // of the run's earlier calls
	later   *origins // what this call adds
}

func (c lossCheck) judge(r *review, losses []programs.Loss) {
	var seen []programs.Loss
	for _, loss := range losses {
		// A path that is not known has met a rule of its own.
		if slices.Contains(seen, loss) || !loss.Path.Bounded() || len(loss.Path.Text) > maxPath {
			continue
		}
		seen = append(seen[:min(len(seen), 64)], loss)
		why := c.of(loss)
		if c.ctx.Err() != nil {
			why = isLate
		}
		if why != "" {
			r.add(finding{rule: cmp.Or(loss.Rule, rules.LoseWork), detail: string(why), instead: why.instead()})
		}
	}
}

func (c lossCheck) of(loss programs.Loss) cause {
	switch loss.Kind {
	case programs.Reverted, programs.Cleaned, programs.CleanedWithIgnored:
		return c.ofGitCommand(loss)
	case programs.Aborted, programs.AbortedHard:
		return c.ofAborting(loss)
	case programs.CopiedOnto, programs.MovedOnto:
		return c.ofCopy(loss)
	case programs.Unpacked:
		return c.ofUnpacking(loss)
	}
	// Clearing build output by its name needs no search.
	if strings.Contains(loss.Path.Text, "/**/") {
		if isNamed(outputFiles, loss.Path.Text) || isNamed(dependencyNames, loss.Path.Text) {
			return ""
		}
	}
	names, complete := c.matches(loss.Path)
	if !complete {
		return isTooMany
	}
	return firstCause(names, func(name string) cause {
		if loss.Kind == programs.Overwritten {
			return c.ofOverwriting(name)
		}
		return c.ofRemoving(c.locate(name), loss.Kind == programs.Removed)
	})
}

func firstCause(names []string, of func(name string) cause) cause {
	for _, name := range names {
		if why := of(name); why != "" {
			return why
		}
	}
	return ""
}

// locate resolves all of a path but its last element, unless a slash or a dot after that leads through it.
func (c lossCheck) locate(name string) string {
	folder, base := path.Split(name)
	resolved, _ := c.scope.resolve(folder)
	return path.Join(resolved, base)
}

func (c lossCheck) ofOverwriting(name string) cause {
	name, _ = c.scope.resolve(name)
	why := c.ofRemoving(name, false)
	if why == "" && !isDir(name) && !c.scope.isScratch(name) {
		c.later.addMade(name) // all that it holds from now on is the agent's
	}
	return why
}

func (c lossCheck) ofRemoving(name string, withContents bool) cause {
	info, err := os.Lstat(name)
	switch {
	case c.ctx.Err() != nil:
		return isLate
	case os.IsPermission(err):
		return isClosed
	case err != nil, info.IsDir() && !withContents:
		return ""
	case c.earlier.wasMoved(name):
	case c.scope.isScratch(name), !info.IsDir() && c.earlier.isOwn(name):
		return ""
	case c.inOutputFolder(name):
		return c.ofOutput(name)
	}
	if !info.IsDir() {
		return c.ofFile(name, info)
	}
	if c.isDisposable(name) {
		return c.ofOutput(name)
	}
	return c.ofFolder(name)
}

func (c lossCheck) isDisposable(folder string) bool {
	return !c.earlier.wasMoved(folder) && c.isOutputFolder(folder)
}

// isOwn also minds what the run has moved to a path.
func (c lossCheck) isOwn(name string) bool { return c.earlier.isOwn(name) && !c.earlier.wasMoved(name) }

func (c lossCheck) ofOutput(name string) cause {
	isMade := c.earlier.wasMade(name) && !c.earlier.wasMoved(name)
	if !isMade && isDir(name) && holdsRepository(name) {
		return isRepository
	}
	return ""
}

func (c lossCheck) ofFolder(folder string) (why cause) {
	done := c.walk(folder, func(name string, entry fs.DirEntry) bool {
		switch {
		case why != "":
		case entry.Name() == ".git":
			if !c.isOwn(name + "/logs/HEAD") { // each commit adds to that log
				why = isRepository
			}
		case !entry.IsDir() && c.isOwn(name):
		case !entry.IsDir():
			if info, err := entry.Info(); err == nil {
				why = c.ofFile(name, info)
			}
		case c.isDisposable(name):
			why = c.ofOutput(name)
		default:
			return true
		}
		return false
	})
	if !done {
		return isLate
	}
	return why
}

// ofFile finds nothing to lose in a link or a device.
func (c lossCheck) ofFile(name string, info fs.FileInfo) cause {
	if !info.Mode().IsRegular() {
		return ""
	}
	repository := c.checkoutOf(path.Dir(name))
	switch isCommitted := repository != nil && repository.Has(name); {
	case isCommitted && repository.Restores(name), !isCommitted && isOutputFile(name):
		return ""
	case isCommitted:
		return isEdited
	}
	return isUncommitted
}

// ofCopy judges the files that a copy or a move lands on.
func (c lossCheck) ofCopy(loss programs.Loss) cause {
	sources, allSources := c.matches(loss.From)
	targets, allTargets := c.matches(loss.Path)
	if !loss.From.Bounded() {
		sources = []string{shellscan.Token}
	} else if !allSources || !allTargets {
		return isTooMany
	}
	return firstCause(targets, func(target string) cause {
		return firstCause(sources, func(source string) cause {
			landing := target
			if loss.Into {
				landing += "/" + path.Base(source)
			}
			if loss.Kind == programs.MovedOnto && c.ofRemoving(c.locate(source), true) != "" {
				c.later.addMoved(c.locate(landing))
			} else if loss.Kind == programs.MovedOnto && isDir(source) && !exists(landing) {
				c.later.renamed = append(c.later.renamed, c.locate(landing))
			}
			if loss.KeepsTarget {
				return ""
			}
			return c.ofLanding(source, landing)
		})
	})
}

func (c lossCheck) ofLanding(source, landing string) (why cause) {
	if !isDir(source) || !isDir(landing) {
		return c.ofOverwriting(landing)
	}
	source = strings.TrimSuffix(source, "/")
	c.walk(source, func(name string, entry fs.DirEntry) bool {
		counterpart := landing + name[len(source):]
		if why == "" && !entry.IsDir() && exists(counterpart) {
			why = c.ofOverwriting(counterpart)
		}
		return why == "" && isDir(counterpart)
	})
	return why
}

// ofGitCommand lets git say which files a pathspec selects.
func (c lossCheck) ofGitCommand(loss programs.Loss) cause {
	dir, _ := c.scope.resolve(loss.Path.Text)
	repository := c.checkoutOf(dir)
	switch {
	case !loss.Path.Known():
		return isUnnamed
	case checkout.Top(dir) == "":
		return isOutsideGit
	case repository == nil:
		return isUnread
	}
	var names []string
	var err error
	if loss.Kind == programs.Reverted {
		staged, stagedErr := repository.Staged(dir, loss.Pathspec)
		if slices.ContainsFunc(staged, func(name string) bool { return !c.isOwn(name) }) {
			return isEdited
		}
		names, err = repository.Touched(dir, loss.Pathspec)
		err = cmp.Or(err, stagedErr)
	} else {
		names, err = repository.Untracked(dir, loss.Pathspec, loss.Kind == programs.CleanedWithIgnored)
	}
	if err != nil {
		return isUnread
	}
	return firstCause(names, func(name string) cause {
		// Reverting the whole checkout leaves its submodules alone.
		staysOut := loss.Kind == programs.Reverted && loss.Rule == rules.DiscardWork && exists(name+"/.git")
		return c.ofRemoving(name, !staysOut)
	})
}

// ofAborting finds the edits that were made since a merge or the like has stopped.
func (c lossCheck) ofAborting(loss programs.Loss) cause {
	dir, _ := c.scope.resolve(loss.Path.Text)
	repository := c.checkoutOf(dir)
	if repository == nil {
		return ""
	}
	stop := repository.Stopped()
	if stop == nil { // git would refuse the call, as it would where it can't read the repository
		return ""
	}
	names, err := repository.Staged(dir, loss.Pathspec)
	if err == nil && loss.Kind == programs.AbortedHard {
		var touched []string
		touched, err = repository.Touched(dir, loss.Pathspec)
		names = append(names, touched...)
	}
	if err != nil {
		return isUnread
	}
	return firstCause(names, func(name string) cause {
		if c.ofRemoving(name, false) == "" || stop.Repeats(name) {
			return ""
		}
		return isResolved
	})
}
