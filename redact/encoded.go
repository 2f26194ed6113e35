package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/spelling"
)

// This file hides known values in base64.

const (
	anyBase64 = base64Body | urlSafe
	// minWrap is the narrowest line that counts as wrapped base64. Encoders wrap at 60, 64 or 76.
	minWrap = 32
	// encodedReach bounds how much of the base64 to either side of a value is hidden with it.
	encodedReach = 76
)

func (s *scanner) findEncoded() {
	line := s.line
	for _, found := range s.encoded.Find(line) {
		s.hideEncoded(found[0], found[1])
	}
	if s.prev.wrapped != "" {
		s.continueEncoded()
	}
	for end := endOfWideRun(line, 0); end > 0; end = endOfWideRun(line, end) {
		s.followWrap(end)
	}
}

// endOfWideRun returns the end of the next run of base64 that is at least minWrap long, or 0.
func endOfWideRun(line string, from int) int {
	for from+minWrap <= len(line) {
		n := skipBack(line[from:], minWrap, anyBase64)
		if n == 0 {
			return skip(line, from+minWrap, anyBase64)
		}
		from += n
	}
	return 0
}

// followWrap looks for a value that a line break has cut at end. The break may have become a blank or an escape.
func (s *scanner) followWrap(end int) {
	line := s.line
	tail := behind(line, end, spelling.Stretch)
	next := end
	for limit := min(end+minWrap, len(line)); next < limit && oneOf(line[next], " \t\"',\\"); next++ {
		if hasAnyPrefix(line[next:], `\n`, `\r`) {
			next++
		}
	}
	switch {
	case next == len(line):
		s.next.wrapped = strings.Clone(tail) // the line may be a view of the caller's buffer
		if s.encoded.StartsAtEndOf(tail) {
			s.hideEncoded(end-1, end)
		}
	case next > end && s.encoded.Crosses(tail, line[next:]):
		s.hideEncoded(end-1, end)
		s.hideEncoded(next, next+1)
	}
}

// continueEncoded hides the rest of a value that began on the line before. A logger's prefix may come first.
func (s *scanner) continueEncoded() {
	line := ahead(s.line, 0, 256)
	for i := skipUntil(line, 0, anyBase64); i < len(line); i = skipUntil(line, skip(line, i, anyBase64), anyBase64) {
		if s.encoded.Crosses(s.prev.wrapped, line[i:]) {
			s.hideEncoded(i, i+1)
		}
	}
}

// hideEncoded hides line[start:end] with the base64 around it, whose nearest characters hold bits of the value too.
func (s *scanner) hideEncoded(start, end int) {
	before := behind(s.line, start, encodedReach)
	from := start - len(before) + skipBack(before, len(before), anyBase64)
	if byteAt(s.line, from-1) == '\\' && oneOf(s.line[from], "nrt") {
		from++
	}
	after := ahead(s.line, end, encodedReach)
	s.hide(from, end+skip(after, skip(after, 0, anyBase64), equals))
}
