package redact

import (
	"encoding/json"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/spelling"
)

const (
	// minKnown keeps a value such as "{" or "yes" from making a log unreadable.
	minKnown = 6
	// maxPiece lets a long value be found across a cut in a long line.
	maxPiece = 1 << 10
	// A value that was cut short is hidden from three quarters of its length, within these bounds.
	minPrefix, maxPrefix = 12, 16
)

// A piece is part of a known value, at most one line of it.
type piece struct {
	text string
	// short marks a line that is hidden only alone on a line, or straight after the line before it.
	short bool
	// prefix is how much of the start of text is hidden without the rest, or 0.
	prefix int
	// quoted finds the whole value after escapes. Only a value's first piece has it.
	quoted spelling.Value
}

func splitKnown(values []string) []piece {
	var pieces []piece
	for _, value := range values {
		if !isPrintableASCII(value) {
			value, _ = stripControls(value, true)
		}
		value = strings.TrimSpace(value)
		if len(value) < minKnown {
			continue
		}
		first := len(pieces)
		pieces = appendLines(pieces, value)
		if first < len(pieces) {
			pieces[first].quoted = spelling.Of(value)
		}
		markPrefixes(pieces[first:], value)
		if only(value, dotted) {
			continue
		}
		for _, form := range printedForms(value) {
			if form != value {
				pieces = appendLines(pieces, form)
			}
		}
	}
	return pieces
}

func markPrefixes(pieces []piece, value string) {
	isDocument := strings.Contains(value, "\n")
	for i, p := range pieces {
		// A document's lines with blanks start with field names or armour.
		if !isDocument || !has(p.text, blank) {
			pieces[i].prefix = tellingPrefix(p.text)
		}
		// The stream drops the middle of a secret this long, and can do so only between whole pieces.
		if len(value) > 2*margin {
			return
		}
	}
}

// tellingPrefix returns how long a prefix of text must be to give it away, or 0 if only the whole does.
// A URL's scheme does not count, nor does its host if that comes first: other URLs have them too.
func tellingPrefix(text string) int {
	common := 0
	if address, err := url.Parse(text); err == nil && address.Host != "" {
		common = len(address.Scheme + "://")
		if address.User == nil {
			common += len(address.Host)
		}
	}
	length := common + min(max((len(text)-common)*3/4, minPrefix), maxPrefix)
	if length >= len(text) {
		return 0
	}
	return length
}

func appendLines(pieces []piece, value string) []piece {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) < minKnown && (!has(line, alnum) || len(value) < minKnown) {
			continue
		}
		for len(line) > 2*maxPiece {
			n := runeStart(line, maxPiece)
			pieces = append(pieces, piece{text: line[:n]})
			line = line[n:]
		}
		pieces = append(pieces, piece{text: line, short: len(line) < minKnown})
	}
	return pieces
}

// printedForms returns what programs commonly make of a value when they print it.
func printedForms(value string) []string {
	quoted, _ := json.Marshal(value)
	forms := []string{
		string(quoted[1 : len(quoted)-1]),
		strings.ReplaceAll(strings.ReplaceAll(value, `\`, `\\`), `"`, `\"`),
		strings.ReplaceAll(value, `'`, `'\''`), // set -x
		strings.ReplaceAll(value, `"`, ""),     // after a shell has had it
		url.QueryEscape(value),
		strings.ReplaceAll(url.QueryEscape(value), "+", "%20"),
	}
	if oneOf(value[0], "{[") && json.Valid([]byte(value)) {
		forms = appendJSONStrings(forms, value)
	}
	return forms
}

// appendJSONStrings appends the strings in a JSON document, less its keys: a program may print any one alone.
func appendJSONStrings(forms []string, document string) []string {
	decoder := json.NewDecoder(strings.NewReader(document))
	for {
		token, err := decoder.Token()
		if err != nil {
			return forms
		}
		rest := strings.TrimSpace(document[decoder.InputOffset():])
		if text, ok := token.(string); ok && !strings.HasPrefix(rest, ":") {
			forms = append(forms, strings.ToValidUTF8(text, ""))
		}
	}
}

// touchesKnown reports whether line holds any of a known value, or leaves one open for the next line.
func (s *scanner) touchesKnown(line string) bool {
	s.line = line
	s.spans = s.spans[:0]
	s.next.wrapped = ""
	s.findKnown()
	return len(s.spans) > 0 || s.next.wrapped != ""
}

func (s *scanner) findKnown() {
	if s.encoded != nil {
		s.findEncoded()
	}
	for i, p := range s.known {
		for _, found := range p.quoted.Escaped(s.line) {
			s.hide(found[0], found[1])
		}
		if p.short && (i == 0 || s.prev.knownNext != i) && strings.TrimSpace(s.line) != p.text {
			continue
		}
		if p.prefix > 0 && !s.hidePrefixes(p) {
			continue
		}
		found := s.hideAll(p.text)
		if found && i+1 < len(s.known) && s.known[i+1].short {
			s.next.knownNext = i + 1
		}
	}
}

// hidePrefixes hides each place where the line has the start of p, for as far as the two agree.
func (s *scanner) hidePrefixes(p piece) (found bool) {
	for from := 0; ; found = true {
		n := strings.Index(s.line[from:], p.text[:p.prefix])
		if n < 0 {
			return found
		}
		start, length := from+n, p.prefix
		for length < len(p.text) && byteAt(s.line, start+length) == p.text[length] {
			length++
		}
		from = start + length
		for from < len(s.line) && !utf8.RuneStart(s.line[from]) {
			from++
		}
		s.hide(start, from)
	}
}

// hideAll hides every match of text in the line, overlapping ones too.
func (s *scanner) hideAll(text string) (found bool) {
	for from := 0; ; {
		n := strings.Index(s.line[from:], text)
		if n < 0 {
			return found
		}
		// Go straight to the last match that overlaps this one, so as not to visit each.
		start := from + n
		last := start + strings.LastIndex(ahead(s.line, start, 2*len(text)-1), text)
		s.hide(start, last+len(text))
		from = last + 1
		found = true
	}
}
