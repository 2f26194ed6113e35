package redact

import "strings"

// maxNesting is how many layers of JSON strings are unwrapped.
const maxNesting = 2

// An unwrapper scans the text inside a string, so that every rule sees a file or a command
// that a logger has put in a JSON field as it was written.
type unwrapper struct {
	scanner
	text   []byte
	origin []int32 // for each byte of text, and for its end, the position in the outer line
}

// scanEscaped hides the secrets in each stretch of the line that has escapes and no bare quote mark.
func (s *scanner) scanEscaped() {
	if s.nesting == maxNesting || strings.IndexByte(s.line, '\\') < 0 {
		return
	}
	if s.inner == nil {
		s.inner = &unwrapper{scanner: scanner{index: s.index, nesting: s.nesting + 1}}
	}
	for start := 0; start < len(s.line); {
		end := s.inner.unescape(s.line, start)
		if len(s.inner.text) < end-start {
			s.inner.report(s)
		}
		start = end + 1
	}
}

// unescape decodes line from i up to a bare quote mark, and returns where that is.
func (u *unwrapper) unescape(line string, i int) int {
	const escapes, meanings = `nrt"\/`, "\n\r\t\"\\/"
	u.text, u.origin = u.text[:0], u.origin[:0]
	for ; i < len(line) && line[i] != '"'; i++ {
		u.text = append(u.text, line[i])
		u.origin = append(u.origin, int32(i))
		if line[i] != '\\' {
			continue
		}
		if n := strings.IndexByte(escapes, byteAt(line, i+1)); n >= 0 {
			u.text[len(u.text)-1] = meanings[n]
			i++
		}
	}
	u.origin = append(u.origin, int32(i))
	return i
}

// report scans the decoded lines, and marks what they hold in the outer one.
func (u *unwrapper) report(outer *scanner) {
	u.next = lineState{}
	offset := 0
	for line := range strings.Lines(string(u.text)) {
		u.prev = u.next
		u.next = lineState{}
		for _, secret := range u.scan(trimLineBreak(line)) {
			outer.hide(int(u.origin[offset+secret.start]), int(u.origin[offset+secret.end]))
		}
		offset += len(line)
	}
}
