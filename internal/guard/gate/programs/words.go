package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

func texts(words []word) []string {
	all := make([]string, len(words))
	for i, w := range words {
		all[i] = w.Text
	}
	return all
}

// firstText is empty if there are no words.
func firstText(words []word) string {
	if len(words) == 0 {
		return ""
	}
	return words[0].Text
}

func hasAnySuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// startsUnknown reports whether a word starts with unknown text, and so could be any option.
func startsUnknown(w word) bool { return strings.HasPrefix(w.Text, shellscan.Hole) }

// isStream reports whether a file operand names stdin or a device.
func isStream(file word) bool { return file.Text == "-" || strings.HasPrefix(file.Text, "/dev/") }
