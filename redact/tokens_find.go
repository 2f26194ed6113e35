package redact

import (
	"encoding/base64"
	"strconv"
	"strings"
)

// This file finds the tokens that tokens.go lists, and those whose format needs code of its own.

func (t token) find(s *scanner, at, after int) int {
	line := s.line
	if t.boundary != anywhere && t.boundary != within && !startsWord(line, at) {
		return after
	}
	end := skipToken(line, after, t.body)
	body := line[after:end]
	switch {
	case len(body) < t.min:
		return after
	case t.boundary == randomBody && !looksRandom(body),
		t.boundary == exactly && (len(body) != t.min || is(byteAt(line, end), alnum)),
		t.boundary == exactly && isWords(body) && has(body, lower):
		// Another token may start further on in this run, but do not read a long run again for each.
		return max(after, end-256)
	case t.boundary == within:
		at = skipBack(line, at, t.body&^equals)
	}
	s.hide(at, end)
	return end
}

// skipToken returns the end of a token's body. A byte that was not UTF-8 does not end it,
// and a full stop after it is not part of it.
func skipToken(line string, start int, body alphabet) int {
	const damaged = "\ufffd"
	end := skip(line, start, body)
	for strings.HasPrefix(line[end:], damaged) && is(byteAt(line, end+len(damaged)), body) {
		end = skip(line, end+len(damaged), body)
	}
	if end > start && body&dollar == 0 && line[end-1] == '.' {
		end--
	}
	return end
}

// startsWord reports whether line[at] starts a word, counting \n, \u003d, %20 and what is left
// of a quoted colour code as the separators that they stand for.
func startsWord(line string, at int) bool {
	c := byteAt(line, at-1)
	switch {
	case !is(c, alnum),
		byteAt(line, at-2) == '\\',                      // \n
		byteAt(line, at-3) == '%',                       // %20
		byteAt(line, at-4) == '\\' && line[at-3] == 'x', // \x20
		byteAt(line, at-6) == '\\' && line[at-5] == 'u': // \u003d
		return true
	}
	return c == 'm' && at >= 3 && is(line[at-2], digit) && strings.Contains(behind(line, at, 8), "[") // [31m
}

func findJWT(s *scanner, at, after int) int {
	line := s.line
	header := skip(line, after, urlSafe|equals)
	if header-at < 12 || byteAt(line, header) != '.' {
		return header
	}
	end := skipToken(line, header, dotted|equals)
	if end-header > 16 {
		s.hide(at, end)
	}
	return end
}

func findTelegram(s *scanner, at, after int) int {
	start, end := skipBack(s.line, at, digit), skipToken(s.line, after, urlSafe)
	if at-start >= 6 && end-after >= 28 {
		s.hide(start, end)
	}
	return end
}

func findTelegramPath(s *scanner, _, after int) int {
	colon := skip(s.line, after, digit)
	if byteAt(s.line, colon) != ':' {
		return colon
	}
	return findTelegram(s, colon, colon+1)
}

// discordPrefixes returns how a token can start: its first part is the bot's decimal id in base64.
func discordPrefixes() []string {
	var prefixes []string
	for n := 10; n < 100; n++ {
		prefixes = append(prefixes, base64.RawStdEncoding.EncodeToString([]byte(strconv.Itoa(n))))
	}
	return prefixes
}

func findDiscord(s *scanner, at, after int) int {
	id := at + skip(ahead(s.line, at, 32), 0, alnum)
	if id-at < 23 || byteAt(s.line, id) != '.' || byteAt(s.line, id+7) != '.' {
		return after
	}
	end := skipToken(s.line, id, dotted)
	if end-id >= 8+27 {
		s.hide(at, end)
	}
	return end
}

func findMailchimp(s *scanner, at, after int) int {
	start, end := skipBack(s.line, at, hex), skip(s.line, after, digit)
	if at-start == 32 && end > after && !is(byteAt(s.line, end), alnum) {
		s.hide(start, end)
	}
	return end
}

func findAirtable(s *scanner, at, after int) int {
	const idLen, secretLen = 14, 64
	text := ahead(s.line, after, idLen+1+secretLen)
	if len(text) == idLen+1+secretLen && text[idLen] == '.' && only(text[:idLen], alnum) && only(text[idLen+1:], hex) {
		s.hide(at, after+len(text))
	}
	return after
}

// findK3sToken hides K10HASH::server:SECRET.
func findK3sToken(s *scanner, at, after int) int {
	start, end := at-len("K10")-64, skip(s.line, after, anyToken)
	if start >= 0 && strings.HasPrefix(s.line[start:], "K10") && only(s.line[start+len("K10"):at], hex) {
		s.hide(start, end)
	}
	return end
}
