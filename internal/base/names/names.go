// Package names says which words may name a target, a tag, a profile or a program.
package names

import "strings"

// Rule says in words what Valid takes.
const Rule = "1 to 63 of a-z 0-9 . _ -, starting with a letter or digit"

// Valid reports whether name can name a target, a tag or a profile.
func Valid(name string) bool {
	return IsWord(name, 63, "._-") && IsAlnum(rune(name[0])) && name == strings.ToLower(name)
}

// IsWord reports whether text is 1 to limit ASCII letters, digits and extra
// characters, and can't be taken for an option.
func IsWord(text string, limit int, extra string) bool {
	return text != "" && len(text) <= limit && text[0] != '-' &&
		!strings.ContainsFunc(text, func(r rune) bool { return !IsAlnum(r) && !strings.ContainsRune(extra, r) })
}

// IsAlnum reports whether r is an ASCII letter or digit.
func IsAlnum(r rune) bool {
	return ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9')
}
