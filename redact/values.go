package redact

import "strings"

// maxQuoteLines bounds how far a quote that is never closed can reach.
const maxQuoteLines = 64

// hideValue hides the value of f that starts at start, if it is a secret. It returns how far it read.
func (s *scanner) hideValue(f field, start int) int {
	line := s.line
	if f.threshold == notSecret {
		return start
	}
	if f.form == spaced || f.form == loose {
		start = skipTypeName(line, start, &f)
	}
	rest := line[start:]
	endsEscapedItem := hasAnyPrefix(rest, `\",\n`, `\", \"`) && s.nesting < maxNesting // scanEscaped reads those
	if f.form == spaced && (endsEscapedItem || s.hideNextItem(f, start)) {
		return start
	}
	switch {
	case rest == "" && f.form == spaced, rest == `\`, rest == "[", rest == "(":
		s.await(f)
		return len(line)
	case f.form == spaced && isBlockHeader(rest):
		s.await(f)
		if f.threshold >= wantPasswordLike {
			s.next.blockIndent = f.column + 1
		}
		return len(line)
	case byteAt(rest, 0) == '[' && is(byteAt(line, skip(line, start+1, blank)), quote):
		return s.hideList(f, start+1)
	case strings.HasPrefix(rest, `{"value":`):
		end, _ := s.hideValueField(start, f.threshold)
		return end
	}
	if body, closer := openingQuote(line, start); closer != "" {
		end := s.hideQuoted(f, body, closer)
		const arrow = `" -> ` // between the old value and the new, in a plan
		if !strings.HasPrefix(line[end:], arrow) {
			return end
		}
		if body, closer := openingQuote(line, end+len(arrow)); closer != "" {
			return s.hideQuoted(f, body, closer)
		}
		return end
	}
	if f.form == inCode {
		return start
	}
	end := bareEnd(f, line, start)
	if f.startsLine && f.threshold >= wantLiteral {
		end = phraseEnd(f, line, start, end)
	}
	if f.form == tight && is(f.before, quote) && !has(f.name, lower) && f.threshold == wantAnything {
		end = quotedArgumentEnd(line, start, end, f.before)
	}
	if !f.acceptsBare(line, start, end) {
		// The text may hold another name, as in key=a,token=b, but a long run must not be read again for each.
		return max(start, end-64)
	}
	s.hide(start, end)
	return end
}

// skipTypeName steps over the type in `token: str = "…"` and `var token string = "…"`, or a YAML tag or anchor.
func skipTypeName(line string, start int, f *field) int {
	text := ahead(line, start, 32)
	if tag, _, found := strings.Cut(text, " "); found && isYAMLTagOrAnchor(tag) {
		return start + len(tag) + 1
	}
	name, _, found := strings.Cut(text, " = ")
	if !found || !typeNames.holds(strings.TrimPrefix(name, "&")) {
		return start
	}
	f.form = spaced
	return start + len(name) + len(" = ")
}

func isYAMLTagOrAnchor(word string) bool {
	isAnchor := len(word) > 1 && word[0] == '&' && only(word[1:], lower|underscore|dash)
	return isAnchor || word == "!!str" || word == "!!binary"
}

func isBlockHeader(rest string) bool {
	header := strings.TrimRight(ahead(rest, 0, 8), " ")
	return len(rest) <= 8 && header != "" && oneOf(header[0], "|>") && strings.Trim(header[1:], "+-123456789") == ""
}

func (s *scanner) hideQuoted(f field, start int, closer string) int {
	line := s.line
	end := closingQuote(line, start, closer)
	value := line[start:end]
	if len(closer) == 1 && closesString(line, start-1) {
		return start
	}
	if end == len(line) && f.maySpanLines(line, value, closer) {
		s.next.openQuote = closer
		s.next.quoteLines = maxQuoteLines
		s.next.prefix = line[:f.column]
	}
	isCommand := closer == "`" && f.form == tight && has(value, blank)
	if isCommand || !f.acceptsQuoted(value) {
		return max(start, end-64)
	}
	s.hide(start, end)
	return end
}

// maySpanLines reports whether a value whose quote is still open at the end of line may go on in the next.
func (f field) maySpanLines(line, value, closer string) bool {
	if f.threshold < wantLiteral || f.form > spaced {
		return false
	}
	tripleQuoted := len(closer) == 3
	if value == "" && !tripleQuoted {
		return false
	}
	if f.startsLine {
		return true
	}
	opensBlock := tripleQuoted && strings.HasSuffix(line, "= "+closer)
	return f.before == ' ' && (!has(f.name, lower) || opensBlock)
}

func (s *scanner) hideList(f field, i int) int {
	for {
		body, closer := openingQuote(s.line, skip(s.line, i, blank|comma))
		if closer == "" {
			return i
		}
		end := closingQuote(s.line, body, closer)
		f.threshold = min(f.threshold, wantPasswordLike)
		if f.acceptsQuoted(s.line[body:end]) {
			s.hide(body, end)
		}
		i = min(end+len(closer), len(s.line))
	}
}
