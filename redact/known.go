package redact

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/spelling"
)

const (
	// minKnown keeps a value such as "{" or "yes" from making a log unreadable.
	minKnown = 6
	// maxPiece lets a long value be found across a cut in a long line.
	maxPiece = 1 << 10
)

// A piece is part of a known value, at most one line of it.
type piece struct {
	text string
	// short marks a line that is hidden only alone on a line, or straight after the line before it.
	short bool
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

func (s *scanner) findKnown() {
	for i, p := range s.known {
		for _, found := range p.quoted.Escaped(s.line) {
			s.hide(found[0], found[1])
		}
		if p.short && (i == 0 || s.prev.knownNext != i) && strings.TrimSpace(s.line) != p.text {
			continue
		}
		found := s.hideAll(p.text)
		if found && i+1 < len(s.known) && s.known[i+1].short {
			s.next.knownNext = i + 1
		}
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
