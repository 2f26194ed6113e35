package redact

import "strings"

// This file tells an expression in source code from a literal value.

// isCode reports whether text starts with an expression in a program rather than with a literal.
func isCode(text string) bool {
	text = strings.TrimLeft(ahead(text, 0, 256), "&*!@:([]")
	end := skip(text, 0, identifier|dot)
	name, rest := text[:end], text[end:]
	if typeNames.holds(name) && has(name, digit) {
		return true
	}
	if name == "" || is(name[0], digit) {
		return false
	}
	if len(name) >= 8 && randomness(name)*5 > len(name)*2 {
		return false
	}
	switch byteAt(rest, 0) {
	case '(', '[', '{', '<':
		return isCall(name, rest)
	case '-', ':', '?':
		return isWords(name) && hasAnyPrefix(rest, "->", "::", "?.")
	case 0, ' ', ',', ';', ')', '}':
		return isSelector(name)
	}
	return false
}

// isCall reports whether name and the text after it, which starts with a bracket, are a call or an index.
func isCall(name, rest string) bool {
	_, afterCall, _ := strings.Cut(rest, ")")
	if is(byteAt(afterCall, 0), alnum) || strings.ContainsAny(rest[:skipUntil(rest, 0, blank|quote)], "@#^") {
		return false
	}
	if len(rest) == 1 { // the arguments are on the next line
		return true
	}
	if !strings.ContainsAny(rest, ")]}>") {
		return false
	}
	if isWords(name) || strings.Contains(name, ".") {
		return true
	}
	return len(name) > 3 && is(rest[1], quote|lower)
}

// isSelector accepts the field of an object, such as config.password.
func isSelector(name string) bool {
	owner, _, found := strings.Cut(strings.TrimRight(name, "."), ".")
	if !found {
		return false
	}
	hasShortOwner := len(owner) <= 2 && len(name) < 20
	if hasShortOwner || isWords(name) {
		return true
	}
	return isWords(owner) && !looksRandom(name) && !is(name[len(name)-1], digit)
}
