package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
)

var authSchemes = words(`basic bearer token digest negotiate ntlm oauth apikey api-key key bot ssws splunk dpop hmac
	sharedkey sharedaccesssignature signature aws aws4-hmac-sha256 client-id jwt`)

// headerValue returns where the value of the header named at line[at:after] lies: up to the quote
// that the header or its value is in, or else to the end of the line.
func headerValue(line string, at, after int) (start, end int, ok bool) {
	start, form, ok := separator(line, at, after)
	if !ok {
		return 0, 0, false
	}
	if form == loose && !is(byteAt(line, start), quote) {
		return 0, 0, false
	}
	bracketed := byteAt(line, start) == '[' && !strings.HasPrefix(line[start:], mask)
	if bracketed {
		start++
	}
	if body, closer := openingQuote(line, start); closer != "" {
		return body, closingQuote(line, body, closer), !closesString(line, body-1)
	}
	if form == inCode {
		return 0, 0, false
	}
	name := at - len(behind(line, at, 32)) + skipBack(behind(line, at, 32), min(at, 32), urlSafe)
	return start, unquotedHeaderEnd(line, name, start, bracketed), true
}

// unquotedHeaderEnd returns the end of a value that starts at start. The header's name starts at name.
func unquotedHeaderEnd(line string, name, start int, bracketed bool) int {
	opener := byteAt(line, name-1)
	openerIsEscaped := byteAt(line, name-2) == '\\'
	for i := start; i < len(line); i++ {
		switch c, next := line[i], byteAt(line, i+1); {
		case c == '\\' && oneOf(next, `rn`), // an escaped line break
			c == '\\' && next == opener && openerIsEscaped,                // the escaped quote around the header
			c == opener && is(opener, quote) && line[i-1] != '\\',         // the plain quote around the header
			c == ']' && bracketed && !strings.HasSuffix(line[:i+1], mask), // the bracket around the value
			c == '"' && line[i-1] != '=' && oneOf(next, "}]"):             // the end of a JSON string
			return i
		}
	}
	return len(line)
}

// findAuthorization hides the credential of an Authorization header. The scheme stays.
func findAuthorization(s *scanner, at, after int) int {
	line := s.line
	start, end, ok := headerValue(line, at, after)
	if !ok {
		return after
	}
	text := line[:end]
	wordEnd := skipUntil(text, start, blank)
	hasScheme := wordEnd < end && isScheme(text[start:wordEnd], text[wordEnd+1:])
	if hasScheme {
		start = skip(text, wordEnd, blank)
	}
	if hasScheme && startsParameters(text[start:]) {
		s.hide(start, end)
		return end
	}
	stop := trimClosers(line, start, skipUntil(text, start, blank|quote|comma))
	value := strings.TrimRight(line[start:stop], `\`)
	if isCredential(value, hasScheme, stop == end) {
		s.hide(start, start+len(value))
	}
	return max(stop, end-256)
}

// isScheme reports whether word is a known scheme, or any word that a token follows.
func isScheme(word, rest string) bool {
	return authSchemes.holds(word) || (isWords(word) && isRandomToken(rest))
}

// startsParameters reports whether text starts with name=value, as a Digest credential does.
func startsParameters(text string) bool {
	rest := text[skip(text, 0, urlSafe):]
	if strings.HasPrefix(rest, `="`) {
		return is(byteAt(rest, 2), alnum)
	}
	return byteAt(rest, 0) == '=' && !oneOf(byteAt(rest, 1), "= \"',\x00")
}

// isCredential judges the word that follows an Authorization header's name, or its scheme.
func isCredential(value string, afterScheme, endsHeader bool) bool {
	if isPlaceholder(value) || isCode(value) || value[0] == '<' {
		return false
	}
	if len(value) >= 8 && isPasswordLike(value) {
		return true
	}
	if !afterScheme || proseWords.holds(value) {
		return false
	}
	if !isWords(value) {
		return true
	}
	// "Bearer TOKEN" and "Bearer string" come from a manual.
	return endsHeader && !typeNames.holds(value) && (has(value, lower) || looksRandom(value))
}

// findScheme finds a credential by its scheme alone, where the header's name is not in sight.
func findScheme(s *scanner, at, after int) int {
	end := skipToken(s.line, after, anyToken)
	value := s.line[after:end]
	if !startsWord(s.line, at) || len(value) < 12 {
		return end
	}
	isBearerToken := hasPrefixFold(s.line[at:], "bearer") && isRandomToken(value) && !isPath(value)
	if isBearerToken || isBasicLogin(value) {
		s.hide(after, end)
	}
	return end
}

func isBasicLogin(value string) bool {
	login, err := base64.StdEncoding.DecodeString(value)
	return err == nil && bytes.IndexByte(login, ':') >= 0 && isPrintableASCII(string(login))
}

// findCookies hides every cookie's value, for any of them may be the session. Names and attributes stay.
func findCookies(s *scanner, at, after int) int {
	line := s.line
	if byteAt(line, after) == 's' {
		after++
	}
	name := at
	if strings.HasSuffix(line[:at], "--") {
		name -= 2
	}
	start, end, ok := headerValue(line, name, after)
	if !ok {
		return after
	}
	text := line[:end]
	onlyFirst := strings.EqualFold(behind(line, at, 4), "set-")
	for i := start; i < end; i = skip(text, i+1, blank) {
		eq := skip(text, i, dotted|percent|dollar)
		if eq > i && byteAt(text, eq) == ';' { // a cookie with no value
			i = eq
			continue
		}
		if eq == i || byteAt(text, eq) != '=' {
			break
		}
		for i = eq + 1; i < end && text[i] != ';' && !is(text[i], blank); {
			i++
		}
		if value := text[eq+1 : i]; !isPlaceholder(value) {
			s.hide(eq+1, i)
		}
		if onlyFirst || byteAt(text, i) != ';' {
			return max(i, end-256)
		}
	}
	return max(after, end-256)
}
