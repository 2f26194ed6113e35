package redact

import "strings"

// An alphabet is a set of ASCII characters.
type alphabet uint16

const (
	lower alphabet = 1 << iota
	upper
	digit
	hexLetter
	underscore
	dash
	dot
	plusSlash
	equals
	tilde
	dollar
	percent
	blank
	quote
	comma

	letter     = lower | upper
	alnum      = letter | digit
	hex        = digit | hexLetter
	identifier = alnum | underscore
	urlSafe    = identifier | dash
	dotted     = urlSafe | dot
	base64Body = alnum | plusSlash
	base64Text = base64Body | equals
	anyToken   = dotted | base64Text | tilde | percent
)

var punctuation = [256]alphabet{
	'_': underscore, '-': dash, '.': dot, '+': plusSlash, '/': plusSlash, '=': equals, '~': tilde,
	'$': dollar, ',': comma, '%': percent, ' ': blank, '\t': blank, '"': quote, '\'': quote, '`': quote,
}

var alphabets = func() [256]alphabet {
	table := punctuation
	for i := range 26 {
		table['a'+i] = lower
		table['A'+i] = upper
	}
	for i := range 6 {
		table['a'+i] |= hexLetter
		table['A'+i] |= hexLetter
	}
	for i := range 10 {
		table['0'+i] = digit
	}
	return table
}()

// is reports whether c is in set.
func is(c byte, set alphabet) bool { return alphabets[c]&set != 0 }

// between reports whether r lies in the range from first to last, both included.
func between(r, first, last rune) bool { return first <= r && r <= last }

// byteAt returns text[i], or 0 outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the end of the run of set that starts at i.
func skip(text string, i int, set alphabet) int {
	for i < len(text) && is(text[i], set) {
		i++
	}
	return i
}

// skipBack returns the start of the run of set that ends at i.
func skipBack(text string, i int, set alphabet) int {
	for i > 0 && is(text[i-1], set) {
		i--
	}
	return i
}

// skipUntil returns the position of the first character of set from i on, or the end of text.
func skipUntil(text string, i int, set alphabet) int {
	for i < len(text) && !is(text[i], set) {
		i++
	}
	return i
}

// only reports whether every character of text is in set.
func only(text string, set alphabet) bool { return skip(text, 0, set) == len(text) }

// has reports whether any character of text is in set.
func has(text string, set alphabet) bool { return skipUntil(text, 0, set) < len(text) }

func oneOf(c byte, chars string) bool { return strings.IndexByte(chars, c) >= 0 }

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		// Most calls fail on the first byte.
		if byteAt(text, 0) == prefix[0] && strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// hasInnerEquals reports whether text has an equals sign that is not base64 padding.
func hasInnerEquals(text string) bool { return strings.Contains(strings.TrimRight(text, "="), "=") }

// ahead returns at most n bytes from i on, and behind at most n bytes before i.
// Looking no further than a fixed distance is what keeps the rules linear.
func ahead(text string, i, n int) string  { return text[min(i, len(text)):min(i+n, len(text))] }
func behind(text string, i, n int) string { return text[max(0, i-n):i] }

func hasPrefixFold(text, prefix string) bool {
	last := len(prefix) - 1 // most calls fail on this one comparison
	return last < len(text) && text[last]|0x20 == prefix[last]|0x20 && strings.EqualFold(text[:len(prefix)], prefix)
}
