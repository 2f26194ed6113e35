package deploy

import (
	"errors"
	"io/fs"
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

// An ignorer leaves out of a folder what a platform's own program would. Its files have the syntax of .gitignore.
// As in Railway's program, those in the folders above count too.
type ignorer struct {
	backend.Uploads
	top   string
	rules map[string][]ignoreRule // by the folder whose file holds them
}

type ignoreRule struct {
	pattern            string
	keeps, onlyFolders bool
}

func newIgnorer(uploads backend.Uploads, top string) *ignorer {
	return &ignorer{uploads, top, map[string][]ignoreRule{}}
}

// ignores lets the last line that fits decide, in the nearest file that has one.
func (i *ignorer) ignores(entry tree.Entry) (bool, error) {
	name := path.Base(entry.Name)
	if name == i.NeverSent || i.IgnoreFile == "" {
		return name == i.NeverSent, nil
	}
	for folder := filepath.Dir(filepath.Join(i.top, entry.Name)); ; folder = filepath.Dir(folder) {
		rules, err := i.rulesOf(folder)
		if err != nil {
			return false, err
		}
		for _, rule := range slices.Backward(rules) {
			if (entry.Mode.IsDir() || !rule.onlyFolders) && doublestar.MatchUnvalidated(rule.pattern, name) {
				return !rule.keeps, nil
			}
		}
		if folder == filepath.Dir(folder) {
			return false, nil
		}
		name = filepath.Base(folder) + "/" + name
	}
}

// rulesOf refuses a file that it can't read whole, since what that bars would else be sent.
func (i *ignorer) rulesOf(folder string) ([]ignoreRule, error) {
	rules, isRead := i.rules[folder]
	if isRead {
		return rules, nil
	}
	file := filepath.Join(folder, i.IgnoreFile)
	text, err := textfile.Read(file, maxIgnoreFile)
	if err == nil {
		text, err = textfile.Clean(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(report.ConfigInvalid, fault.Edit(file), "%s can't be read: %v", fault.Tilde(file), err)
	}
	for at, line := range strings.Split(string(text), "\n") {
		rule := parseIgnoreRule(line)
		if !doublestar.ValidatePattern(rule.pattern) {
			return nil, fault.New(report.ConfigInvalid, fault.Edit(file),
				"%s:%d: %q is no pattern; close its bracket, or put a backslash before it",
				fault.Tilde(file), at+1, line)
		}
		if rule.pattern != "" {
			rules = append(rules, rule)
		}
	}
	i.rules[folder] = rules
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
