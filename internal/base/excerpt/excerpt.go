// Package excerpt shortens long lists and texts, and shows that it did.
package excerpt

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// More stands for n items that are left out.
func More(n int) string {
	return fmt.Sprintf("and %d more", n)
}

// Items returns at most limit items. If there were others, a last item counts them.
func Items(items []string, limit int) []string {
	if len(items) <= limit {
		return items
	}
	return append(slices.Clone(items[:limit]), More(len(items)-limit))
}

// List names at most limit items in a sentence, as in "a, b and 3 more".
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:limit], ", ") + " " + More(len(items)-limit)
}

// Line puts a text on one line, and cuts it after limit characters.
// Redact the text first, since a secret that was cut is not recognised.
func Line(text string, limit int) string {
	line := strings.Join(strings.Fields(text), " ")
	if utf8.RuneCountInString(line) > limit {
		return string([]rune(line)[:limit]) + "…"
	}
	return strings.ToValidUTF8(line, "\uFFFD")
}

// Count gives a number with its noun, in the plural if need be.
func Count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
