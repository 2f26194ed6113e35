package redact

import "strings"

// This file follows a secret from the line that names it into the next lines.

// await notes that the value of f is due on the next line.
func (s *scanner) await(f field) {
	s.next.awaited = f.threshold
	s.next.prefix = s.line[:f.column]
}

// sharedPrefix returns the length of the whole words that two lines start with, taking any digit for any other.
func sharedPrefix(a, b string) (n int) {
	for i := range min(len(a), len(b)) {
		bothDigits := is(a[i], digit) && is(b[i], digit)
		if a[i] != b[i] && !bothDigits {
			break
		}
		if is(a[i], blank) {
			n = i + 1
		}
	}
	return n
}

// continueValue deals with a line that an earlier line's secret may reach into.
func (s *scanner) continueValue() {
	line, prev := s.line, &s.prev
	indent := skip(line, sharedPrefix(prev.prefix, line), blank)
	s.next.netrcLines = max(s.next.netrcLines, prev.netrcLines-1)
	if prev.blockIndent > 0 && (indent >= prev.blockIndent || indent == len(line)) {
		s.hide(indent, len(line))
		s.next.blockIndent = prev.blockIndent
	}
	if prev.quoteLines > 0 {
		s.continueQuote(indent)
	}
	if prev.awaited != notSecret {
		s.hideAwaited(indent)
	}
	if s.next.blockIndent+s.next.quoteLines > 0 || s.next.awaited != notSecret {
		s.next.prefix = prev.prefix
	}
	if prev.pairLines > 0 {
		_, done := s.hideValueField(0, prev.pair)
		if !done && s.next.pairLines == 0 {
			s.next.pair = prev.pair
			s.next.pairLines = prev.pairLines - 1
		}
	}
}

// continueQuote hides the next line of a quoted secret. After a single quote mark, which may just have lost
// its partner, a line must close it or be one word that is not plain; any other line shows that the log has moved on.
func (s *scanner) continueQuote(indent int) {
	line, closer := s.line, s.prev.openQuote
	end := closingQuote(line, indent, closer)
	text := line[indent:end]
	closed := end < len(line)
	tripleQuoted := len(closer) == 3
	switch {
	case closed && (tripleQuoted || len(line)-end <= len(closer)+1):
		s.hide(indent, end)
	case !closed && (tripleQuoted || isValueFragment(text)):
		if !strings.HasPrefix(text, "-----") {
			s.hide(indent, end)
		}
		s.next.openQuote = closer
		s.next.quoteLines = s.prev.quoteLines - 1
	}
}

// isValueFragment accepts unbroken text that is neither a plain word nor an assignment.
func isValueFragment(text string) bool {
	return !has(text, blank) && !isPlainWord(text) && !hasInnerEquals(text)
}

// hideAwaited hides a value that stands alone on the line after its name, or each of a list of them.
func (s *scanner) hideAwaited(start int) {
	line := s.line
	listed := strings.HasPrefix(line[start:], "- ")
	if listed {
		start += 2
	}
	start = skip(line, start, quote)
	end := skipUntil(line, start, blank|quote)
	value := line[start:end]
	rest := line[skip(line, end, quote):]
	standsAlone := strings.Trim(rest, ",}]") == "" || rest == ` \` || strings.HasPrefix(rest, " -")
	if !standsAlone {
		return
	}
	if d := s.prev.awaited; d.acceptsAlone(value, start > 0) {
		s.hide(start, end)
		s.next.awaited = d
	}
}

// hideNextItem deals with output that was made a list of its lines, as Ansible does: ["the key:", "…"].
// It reports whether the quote mark at i ends an item, with a secret or a line break after it.
func (s *scanner) hideNextItem(f field, i int) bool {
	line := s.line
	if !is(byteAt(line, i), quote) {
		return false
	}
	endsLine := line[i+1:] == "" || line[i+1:] == ","
	if endsLine && strings.Count(behind(line, i, 256), line[i:i+1])%2 == 1 {
		s.await(f)
		return true
	}
	start := skip(line, i+2, blank)
	if byteAt(line, i+1) != ',' || byteAt(line, start) != line[i] {
		return false
	}
	item := ahead(line, start+1, margin)
	indent := skip(item, 0, blank)
	end := skipUntil(item, indent, blank|quote)
	standsAlone := byteAt(item, end) == line[i] && byteAt(item, end+1) != ':'
	if !standsAlone || !f.threshold.acceptsAlone(item[indent:end], true) {
		return false
	}
	s.hide(start+1+indent, start+1+end)
	return true
}

// acceptsAlone judges a value that has a line or an item to itself, after the one with its name.
func (d threshold) acceptsAlone(value string, indented bool) bool {
	isPassword := d >= wantPasswordLike && indented && isLonePassword(value)
	if !isPassword && !min(d, wantRandom).isMetBy(value) {
		return false
	}
	return !isPlaceholder(value) && !isCode(value)
}

// isLonePassword accepts a password with none of the punctuation of a setting or of source code.
func isLonePassword(value string) bool {
	if strings.ContainsAny(value, ":=(<") || strings.HasSuffix(value, ",") {
		return false
	}
	return len(value) >= 8 && isPasswordLike(value)
}
