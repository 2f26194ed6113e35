package redact

import "strings"

// This file finds where a value with no quotes ends.

// bareEnd returns the end of an unquoted value. A password may hold any character, so punctuation ends
// it only where the text around shows that the punctuation is syntax.
func bareEnd(f field, line string, start int) int {
	if byteAt(line, start) == '{' && f.before == ';' { // ODBC
		if n := strings.Index(ahead(line, start, 256), "};"); n > 0 {
			return start + n + 1
		}
	}
	if c := byteAt(line, start); c == '<' || c == '(' || c == '[' { // <your token>, (not set)
		text := ahead(line, start, 64)
		n := 1 + skip(text[1:], 0, letter|blank|dash|underscore)
		if oneOf(byteAt(text, n), ">)]") && has(text[:n], blank) {
			return start + n + 1
		}
	}
	inQuery := f.before == '?' || f.before == '&'
	whole := f.startsLine && !is(f.before, quote) && (f.form == spaced || !has(f.name, lower))
	inString := !whole && has(behind(line, start, 256), quote)
	i := start
scan:
	for ; i < len(line) && !is(line[i], blank); i++ {
		switch c, next := line[i], byteAt(line, i+1); {
		case is(c, alnum):
		case c == '\\' && next == ' ':
			i++
		case c == '=' && oneOf(next, `"'`) && is(byteAt(line, i+2), alnum) && !inString:
			i = closingQuote(line, i+2, line[i+1:i+2]) - 1
		case whole:
		case c == '?' && f.threshold == wantRandom,
			inQuery && oneOf(c, `&#"'<>`),
			oneOf(c, ",;&") && startsField(line, i+1),
			inString && is(c, quote) && !is(next, alnum),
			inString && c == '\\' && (oneOf(next, `"nr`) || strings.HasPrefix(line[i:], `\u0026`)),
			c == '<' && next == '/', c == '%' && strings.HasPrefix(line[i:], "%26") && startsField(line, i+3):
			break scan
		}
	}
	if whole && (f.form == tight || !oneOf(byteAt(line, i-1), ",;")) {
		if byteAt(line, i-1) == ';' && i < len(line) {
			i--
		}
		return max(start, i)
	}
	return trimClosers(line, start, i)
}

// startsField reports whether the text at i is the next name=, name: or "name" of a list.
func startsField(line string, i int) bool {
	text := ahead(line, i, 40)
	n := skip(text, 0, dotted)
	if byteAt(text, n) == ' ' && byteAt(line, i-1) == ';' && n > 0 { // Initial Catalog=
		n = skip(text, n+1, letter)
	}
	if byteAt(text, 0) == '"' || strings.HasPrefix(text, "amp;") {
		return true
	}
	isName := n >= 2 && is(text[0], letter|underscore)
	return isName && (oneOf(byteAt(text, n), "=:") || hasPrefixFold(text[n:], "%3D"))
}

// trimClosers drops the punctuation at the end of a value that belongs to the text around it.
func trimClosers(line string, start, end int) int {
	for limit := max(start, end-4); end > limit; end-- {
		c := line[end-1]
		if n := strings.IndexByte(")]}>", c); n >= 0 {
			opener := "([{<"[n : n+1]
			if strings.Count(line[start:end], opener) >= strings.Count(line[start:end], line[end-1:end]) ||
				!strings.Contains(behind(line, start, 256), opener) {
				break
			}
		} else if c != ',' && c != ';' {
			break
		}
	}
	return end
}

// quotedArgumentEnd extends a value over the spaces in 'NAME=two words', but not into a command line in quotes.
func quotedArgumentEnd(line string, start, end int, closer byte) int {
	rest, _, closed := strings.Cut(ahead(line, end, 128), string(closer))
	if !closed || !is(byteAt(rest, 0), blank) || hasShellSyntax(rest) || isPlaceholder(line[start:end]) {
		return end
	}
	isCommand := !isPlainWord(line[start:end]) && only(rest, lower|blank|dot|dash) && !looksRandom(rest)
	if isCommand {
		return end
	}
	return end + len(rest)
}

// hasShellSyntax reports whether text has an assignment, a path, an operator or a flag.
func hasShellSyntax(text string) bool {
	return strings.ContainsAny(text, "=/;|") || strings.Contains(text, " -")
}

// phraseEnd extends a value that starts its line over further words, when they are a passphrase
// rather than a command, a comment or the rest of a sentence.
func phraseEnd(f field, line string, start, end int) int {
	if (f.form != tight && f.form != spaced) || len(line)-end > 256 || end == start {
		return end
	}
	rest, _, _ := strings.Cut(line[end:], " #")
	rest = strings.TrimRight(rest, " \t")
	if !is(byteAt(rest, 0), blank) || hasShellSyntax(rest) {
		return end
	}
	if strings.ContainsAny(rest, `:(){}[]<>"'`) || strings.Contains(rest, "  ") {
		return end
	}
	first := line[start:end]
	if isPlaceholder(first) || isCode(first) {
		return end
	}
	if f.isPassphrase(first, rest) && !proseWords.holdsWordOf(line[start:]) {
		return end + len(rest)
	}
	return end
}

// isPassphrase reports whether the words of rest belong to the value that starts with first.
func (f field) isPassphrase(first, rest string) bool {
	for word := range strings.FieldsSeq(rest) {
		if !isPasswordLike(word) {
			continue
		}
		isMixed := has(word, upper) && has(word, digit)
		if f.form == spaced || isMixed || looksRandom(word) {
			return true
		}
	}
	if f.threshold != wantAnything || !only(rest, alnum|blank) || typeNames.holds(first) {
		return false
	}
	return f.form == spaced || (isPlainWord(first) && strings.Count(rest, " ") >= 2)
}
