package deploy

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

func isRepository(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, ".git"))
	return err == nil
}

// repositoryExcludes follows a work tree or a submodule to its info/exclude. It runs no git in the project.
func repositoryExcludes(root string) string {
	gitDir := filepath.Join(root, ".git")
	gitDir = cmp.Or(pathIn(gitDir, "gitdir: "), gitDir)
	gitDir = cmp.Or(pathIn(filepath.Join(gitDir, "commondir"), ""), gitDir)
	return filepath.Join(gitDir, "info", "exclude")
}

// pathIn reads a file that names a folder. It returns "" if there is no such file.
func pathIn(file, prefix string) string {
	text, err := textfile.Read(file, maxIgnoreFile)
	if err != nil {
		return ""
	}
	named := strings.TrimPrefix(strings.TrimSpace(string(text)), prefix)
	if filepath.IsAbs(named) {
		return named
	}
	return filepath.Join(filepath.Dir(file), named)
}

// userExcludes is the file that applies to all of this user's repositories.
func userExcludes(ctx context.Context) string {
	git := exec.CommandContext(ctx, "git", "config", "--global", "--includes", "--path", "core.excludesFile")
	git.Dir = string(os.PathSeparator)
	named, _ := git.Output() // With no git or no setting, the usual place holds.
	home, _ := os.UserHomeDir()
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	return cmp.Or(strings.TrimSpace(string(named)), filepath.Join(config, "git", "ignore"))
}
