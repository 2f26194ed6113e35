package deploy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

const maxIgnoreFile = 1 << 20

// An ignorer leaves out of a folder what a platform's own program would, which is Railway's.
type ignorer struct {
	backend.Uploads
	top          string
	userExcludes string
	files        map[string][]ignoreRule // by path
	lists        map[string][]ignoreList // by the folder to whose entries they apply
}

// An ignoreList is one file in the syntax of .gitignore.
type ignoreList struct {
	file   string
	folder string // where its patterns start
	rules  []ignoreRule
}

type ignoreRule struct {
	pattern            string
	keeps, onlyFolders bool
}

func newIgnorer(ctx context.Context, uploads backend.Uploads, top string) *ignorer {
	i := &ignorer{Uploads: uploads, top: top, files: map[string][]ignoreRule{}, lists: map[string][]ignoreList{}}
	if uploads.IgnoreFile != "" {
		i.userExcludes = userExcludes(ctx)
	}
	return i
}

// ignores lets the last line that fits decide, in the first file that has one.
func (i *ignorer) ignores(entry tree.Entry) (bool, error) {
	if name := path.Base(entry.Name); name == i.NeverSent || i.IgnoreFile == "" {
		return name == i.NeverSent, nil
	}
	whole := filepath.Join(i.top, entry.Name)
	lists, err := i.listsFor(filepath.Dir(whole))
	for _, list := range lists {
		name, _ := filepath.Rel(list.folder, whole)
		name = filepath.ToSlash(name)
		for _, rule := range slices.Backward(list.rules) {
			if (entry.Mode.IsDir() || !rule.onlyFolders) && doublestar.MatchUnvalidated(rule.pattern, name) {
				return !rule.keeps, nil
			}
		}
	}
	return false, err
}

func (i *ignorer) listsFor(folder string) ([]ignoreList, error) {
	lists, isKnown := i.lists[folder]
	if isKnown {
		return lists, nil
	}
	for _, list := range i.candidatesFor(folder) {
		var err error
		if list.rules, err = i.rulesOf(list.file); err != nil {
			return nil, err
		}
		if len(list.rules) > 0 {
			lists = append(lists, list)
		}
	}
	i.lists[folder] = lists
	return lists, nil
}

// candidatesFor gives the files in the order of Railway's program: by kind, and of one kind the nearest first.
// That program reads no .gitignore outside a repository. We do, since a copy of a project has the same private files.
func (i *ignorer) candidatesFor(folder string) (lists []ignoreList) {
	above := []string{folder}
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		above = append(above, filepath.Dir(folder))
	}
	addEach := func(name string, folders []string) {
		for _, each := range folders {
			lists = append(lists, ignoreList{file: filepath.Join(each, name), folder: each})
		}
	}
	addEach(i.IgnoreFile, above)
	addEach(".ignore", above)
	root := slices.IndexFunc(above, isRepository)
	if root < 0 {
		addEach(".gitignore", above[:slices.Index(above, i.top)+1])
		return lists
	}
	addEach(".gitignore", above[:root+1])
	return append(lists,
		ignoreList{file: repositoryExcludes(above[root]), folder: above[root]},
		ignoreList{file: i.userExcludes, folder: above[root]})
}

// rulesOf refuses a file that it can't read whole, since what that bars would else be sent.
func (i *ignorer) rulesOf(file string) ([]ignoreRule, error) {
	rules, isRead := i.files[file]
	if isRead || file == os.DevNull {
		return rules, nil
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() { // People keep notes in a folder named .ignore.
		return nil, nil
	}
	text, err := textfile.Read(file, maxIgnoreFile)
	if err == nil {
		text, err = textfile.Clean(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(report.ConfigInvalid, fault.Edit(file), "%s can't be read: %v", fault.Tilde(file), err)
	}
	for at, line := range strings.Split(string(text), "\n") {
		rule := parseIgnoreRule(line)
		isValid := doublestar.ValidatePattern(rule.pattern)
		// Git passes over such a line, and its files are not ours to judge.
		if !isValid && filepath.Base(file) == i.IgnoreFile {
			return nil, fault.New(report.ConfigInvalid, fault.Edit(file),
				"%s:%d: %q is no pattern; close its bracket, or put a backslash before it",
				fault.Tilde(file), at+1, line)
		}
		if isValid && rule.pattern != "" {
			rules = append(rules, rule)
		}
	}
	i.files[file] = rules
	return rules, nil
}

// parseIgnoreRule gives no pattern for a comment or an empty line.
func parseIgnoreRule(line string) (rule ignoreRule) {
	if !strings.HasSuffix(line, `\ `) {
		line = strings.TrimRight(line, " \t")
	}
	if strings.HasPrefix(line, "#") {
		return rule
	}
	line, rule.keeps = strings.CutPrefix(line, "!")
	line, rule.onlyFolders = strings.CutSuffix(line, "/")
	if line == "" {
		return rule
	}
	if !strings.Contains(line, "/") {
		line = "**/" + line
	}
	// This names what is in a folder, and not the folder itself.
	if strings.HasSuffix(line, "/**") {
		line += "/*"
	}
	rule.pattern = strings.TrimPrefix(line, "/")
	return rule
}
