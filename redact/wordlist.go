package redact

import (
	"slices"
	"strings"
	"sync"
)

// A wordList is a set of lower-case words, written as one string.
type wordList func() []string

func words(list string) wordList {
	return sync.OnceValue(func() []string { return slices.Sorted(strings.FieldsSeq(list)) })
}

func (l wordList) holds(word string) bool {
	if len(word) > 32 {
		return false
	}
	_, found := slices.BinarySearch(l(), strings.ToLower(word))
	return found
}

func (l wordList) holdsPrefixOf(text string) bool {
	return slices.ContainsFunc(l(), func(word string) bool { return hasPrefixFold(text, word) })
}

func (l wordList) holdsSuffixOf(text string) bool {
	return slices.ContainsFunc(l(), func(word string) bool {
		return len(text) >= len(word) && text[len(text)-1]|0x20 == word[len(word)-1]|0x20 &&
			strings.EqualFold(text[len(text)-len(word):], word)
	})
}

func (l wordList) holdsWordOf(text string) bool {
	for i := skipUntil(text, 0, letter); i < len(text); {
		end := skip(text, i, alnum)
		if l.holds(text[i:end]) {
			return true
		}
		i = skipUntil(text, end, letter)
	}
	return false
}
