package version

import (
	"cmp"
	"strings"
)

// split takes apart [EPOCH:]VERSION[-RELEASE].
func split(full string) (epoch, version, release string) {
	version = full
	if number, rest := span(full, isDigit); strings.HasPrefix(rest, ":") {
		epoch, version = number, rest[1:]
	}
	if dash := strings.LastIndexByte(version, '-'); dash >= 0 {
		return epoch, version[:dash], version[dash+1:]
	}
	return epoch, version, ""
}

// span splits text after its leading bytes that belong.
func span(text string, belongs func(byte) bool) (leading, rest string) {
	end := 0
	for end < len(text) && belongs(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

// compareNumbers takes digits of any length. No digits count as zero.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') }

// first is 0 for an empty text.
func first(text string) byte {
	if text == "" {
		return 0
	}
	return text[0]
}
