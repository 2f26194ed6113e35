package redact

import "strings"

// This file reads what joins a name to its value.

// A form is how a name is joined to its value.
type form uint8

const (
	tight   form = iota // name=value
	spaced              // name: value, name = value
	flagged             // --name value
	loose               // name value
	inCode              // name := "value", f("name", "value")
)

// separator reads what joins the name at line[start:end] to a value, and returns where the value starts.
func separator(line string, start, end int) (value int, f form, ok bool) {
	for _, link := range [...]string{"&quot;:", "&#34;:", "%22%3A", "%22:"} { // JSON inside HTML or a URL
		if strings.HasPrefix(line[end:], link) {
			return skip(line, end+len(link), blank), inCode, true
		}
	}
	i, quoted := skipNameEnding(line, start, end)
	op := skip(line, i, blank)
	rest := line[op:]
	isFlag := line[start] == '-'
	switch {
	case hasAnyPrefix(rest, "::", "://", ":?", ":+"):
		return 0, 0, false
	case strings.HasPrefix(rest, ":-") && strings.HasSuffix(line[:start], "${"):
		return op + 2, spaced, true
	case hasAnyPrefix(rest, "== ", "!= ", "===", `=="`):
		return skip(line, op+1, equals|blank), inCode, true
	case hasAnyPrefix(rest, ":=", "=>", "?="):
		return skip(line, op+2, blank), spaced, true
	case strings.HasPrefix(rest, "=") && op == i && !quoted:
		if is(byteAt(rest, 1), blank) { // an empty value, unless a lone word follows
			value = skip(line, op+1, blank)
			word := ahead(line, value, 256)
			return value, spaced, !has(word, blank) && !hasInnerEquals(word)
		}
		return op + 1, tight, true
	case strings.HasPrefix(rest, "="), strings.HasPrefix(rest, ":"):
		return skip(line, op+1, blank), spaced, true
	case strings.HasPrefix(rest, "："):
		return skip(line, op+len("："), blank), spaced, true
	case hasPrefixFold(rest, "%3D"):
		return op + 3, tight, true
	case quoted && strings.HasPrefix(rest, ","):
		value = skip(line, op+1, blank)
		if isFlag {
			return value, flagged, is(byteAt(line, value), quote)
		}
		return value, inCode, byteAt(line, start-2) == '('
	case strings.HasPrefix(rest, "(") && op == end:
		function := line[skipBack(line, end, identifier):]
		return op + 1, inCode, hasPrefixFold(function, "set") || hasPrefixFold(function, "with")
	case op == i || rest == "":
		return 0, 0, false
	case isFlag && !quoted && op == i+1:
		return op, flagged, true
	}
	return skipLinkingWords(line, op), loose, true
}

// skipNameEnding steps over the quote, bracket or number that ends the name at line[start:end].
// It also reports whether the name is in quotes.
func skipNameEnding(line string, start, end int) (i int, quoted bool) {
	i = end
	for i < end+8 && byteAt(line, i) == '\\' {
		i++
	}
	if is(byteAt(line, i), quote) {
		i++
		before := byteAt(line, start-1)
		quoted = is(before, quote|blank|plusSlash) || before == ':' || is(byteAt(line, start-2), quote)
	} else {
		i = end
	}
	switch {
	case byteAt(line, i) == ']':
		i++
	case strings.HasPrefix(line[i:], "**"): // Markdown's bold
		i += 2
	case byteAt(line, i) == ' ' && is(byteAt(line, i+1), digit) && byteAt(line, i+2) == ':': // Unseal Key 1:
		i += 2
	}
	return i, quoted
}

// skipLinkingWords steps over the words at i that join a name to its value in a sentence.
func skipLinkingWords(line string, i int) int {
	rest := line[i:]
	if hasAnyPrefix(rest, "for ", "is generated for ") { // password for admin: …
		n := strings.Index(ahead(rest, 0, 64), ": ")
		if n > 0 && !principals.holdsSuffixOf(rest[:n]) {
			return i + n + len(": ")
		}
	}
	for _, link := range [...]string{"is: ", "is ", "was ", "set to ", "to ", "| ", "-> "} {
		if strings.HasPrefix(rest, link) {
			return skip(line, i+len(link), blank)
		}
	}
	return i
}
