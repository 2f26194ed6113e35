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
	if !ok || form == loose && !is(byteAt(line, start), quote) {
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
	opener := byteAt(line, name-1)
	for end = start; end < len(line); end++ {
		c, next := line[end], byteAt(line, end+1)
		if c == '\\' && oneOf(next, `rn`) || c == '\\' && next == opener && byteAt(line, name-2) == '\\' ||
			is(opener, quote) && c == opener && line[end-1] != '\\' || bracketed && c == ']' && !strings.HasSuffix(line[:end+1], mask) ||
			c == '"' && line[end-1] != '=' && oneOf(next, "}]") {
			break
		}
	}
	return start, end, true
}

func findAuthorization(s *scanner, at, after int) int {
	line := s.line
	start, end, ok := headerValue(line, at, after)
	if !ok {
		return after
	}
	text := line[:end]
	wordEnd := skipUntil(text, start, blank)
	schemed := wordEnd < end && (authSchemes.holds(text[start:wordEnd]) || isWords(text[start:wordEnd]) && isRandomToken(text[wordEnd+1:]))
	if schemed {
		start = skip(text, wordEnd, blank)
	}
	if name := skip(text, start, urlSafe); schemed && byteAt(text, name) == '=' && !oneOf(byteAt(text, name+1), "= \"',\x00") ||
		schemed && strings.HasPrefix(text[name:], `="`) && is(byteAt(text, name+2), alnum) {
		s.hide(start, end) // a list of parameters, as Digest has
		return end
	}
	stop := trimClosers(line, start, skipUntil(text, start, blank|quote|comma))
	value := strings.TrimRight(line[start:stop], `\`)
	if !isStandIn(value) && !isCode(value) && value[0] != '<' &&
		(schemed && !proseWords.holds(value) && (!isWords(value) || stop == end && (has(value, lower) || looksRandom(value)) && !typeNames.holds(value)) || isUnusual(value) && len(value) >= 8) {
		s.hide(start, start+len(value))
	}
	return max(stop, end-256)
}

// findScheme finds a credential by its scheme alone, where the header's name is not in sight.
func findScheme(s *scanner, at, after int) int {
	end := skipToken(s.line, after, anyToken)
	value := s.line[after:end]
	if !startsWord(s.line, at) || len(value) < 12 {
		return end
	}
	if hasPrefixFold(s.line[at:], "bearer") && isRandomToken(value) && !isPath(value) || isBasicLogin(value) {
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
		} else if eq == i || byteAt(text, eq) != '=' {
			break
		}
		for i = eq + 1; i < end && text[i] != ';' && !is(text[i], blank); {
			i++
		}
		if value := text[eq+1 : i]; !isStandIn(value) {
			s.hide(eq+1, i)
		}
		if onlyFirst || byteAt(text, i) != ';' {
			return max(i, end-256)
		}
	}
	return max(after, end-256)
}
