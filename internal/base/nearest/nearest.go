// Package nearest guesses which known word was meant.
package nearest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// To returns the candidate that the fewest edits turn word into, ignoring case,
// and whether it is close enough to be a likely typing slip.
func To(word string, candidates []string) (best string, likely bool) {
	word = strings.ToLower(word[:min(len(word), 128)])
	fewest := -1
	for _, candidate := range candidates {
		edits := levenshtein.ComputeDistance(word, strings.ToLower(candidate))
		if fewest < 0 || edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best, fewest >= 0 && fewest <= min(2, len(word)-1)
}
