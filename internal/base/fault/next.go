package fault

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/report"
)

// OnClient is a command to run on this machine. Each word fills one %s, quoted.
func OnClient(format string, words ...string) report.Next {
	return report.Next{Command: fill(format, words), On: report.Client}
}

// OnTarget is a command to run on the target. Each word fills one %s, quoted.
func OnTarget(format string, words ...string) report.Next {
	return report.Next{Command: fill(format, words), On: report.Target}
}

// Ours is a spark-remote command, given without the program's name.
func Ours(format string, words ...string) report.Next {
	return OnClient("spark-remote "+format, words...)
}

// Edit is the command that opens a local file for repair.
func Edit(path string) report.Next {
	return OnClient("${EDITOR:-vi} %s", Tilde(path))
}

// InspectFile is the command that shows why a local file could not be used.
func InspectFile(path string, cause error) report.Next {
	// The nearest folder that exists is the one to look at.
	dir := filepath.Dir(path)
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	if errors.Is(cause, syscall.ENOSPC) || errors.Is(cause, syscall.EDQUOT) || errors.Is(cause, syscall.EROFS) {
		return OnClient("df -h %s", Tilde(dir))
	}
	return OnClient("ls -la %s", Tilde(dir))
}

func fill(format string, words []string) string {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return fmt.Sprintf(format, quoted...)
}

// Quote makes text one shell word. It is for commands that are shown, never for
// ones that we run. A leading ~/ stays outside the quotes, so that it expands.
func Quote(word string) string {
	if rest, ok := strings.CutPrefix(word, "~/"); ok && rest != "" {
		return "~/" + Quote(rest)
	}
	plain := word != "" && word[0] != '=' && !strings.ContainsFunc(word, func(r rune) bool {
		return !names.IsAlnum(r) && !strings.ContainsRune("_-+=.,:/@", r)
	})
	if plain || word == "~" {
		return word
	}
	if strings.ContainsFunc(word, isTerminalCode) {
		escaped := strconv.Quote(word)
		return "$'" + strings.ReplaceAll(escaped[1:len(escaped)-1], "'", `\'`) + "'"
	}
	// A backslash goes outside the quotes too, because fish reads one inside them.
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(word) + "'"
}

func isTerminalCode(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// Tilde shortens a path under the user's home folder to ~/….
func Tilde(path string) string {
	home, err := os.UserHomeDir()
	if err != nil || filepath.Dir(home) == home {
		return path
	}
	if rest, ok := strings.CutPrefix(path, filepath.Clean(home)+string(filepath.Separator)); ok {
		return "~/" + filepath.ToSlash(rest)
	}
	return path
}
