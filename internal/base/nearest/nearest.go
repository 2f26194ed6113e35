// Package nearest guesses which known word was meant.
package nearest

import "strings"

// To returns the candidate that the fewest edits turn word into, ignoring case,
// and whether it is close enough to be a likely typing slip.
func To(word string, candidates []string) (best string, likely bool) {
	word = strings.ToLower(word[:min(len(word), 128)])
	fewest := -1
	for _, candidate := range candidates {
		if edits := distance(word, strings.ToLower(candidate)); fewest < 0 || edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best, fewest >= 0 && fewest <= min(2, len(word)-1)
}

func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
