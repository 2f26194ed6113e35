package redact

import "strings"

// This file has the secrets whose name is not right before them: it is in a closing tag,
// in a field of its own, or on an earlier line.

// pairReach is how many lines may come between a name field and its value field.
const pairReach = 3

var nameLabels = words(`name key parameterkey variable`)

// hideElement hides the text of the XML element whose closing tag has its name at start.
func (s *scanner) hideElement(start int, d demand) {
	line := s.line
	end := start - 1
	if line[end] == ':' {
		end = skipBack(line, end, alnum) - 1
	}
	if end--; byteAt(line, end) != '<' || line[end+1] != '/' {
		return
	}
	from := strings.LastIndexByte(line[:end], '>') + 1
	if strings.HasSuffix(line[:end], "]]>") {
		const opener = "<![CDATA["
		text := behind(line, end, 1024)
		if n := strings.LastIndex(text, opener); n >= 0 {
			from, end = end-len(text)+n+len(opener), end-len("]]>")
		}
	}
	if from > 0 && from < end && (field{demand: d}).acceptsQuoted(strings.TrimSpace(line[from:end])) {
		s.hide(from, end)
	}
}

// hideElementText hides the text from start up to a closing tag, and reports whether there is one.
func (s *scanner) hideElementText(start int, d demand) (end int, found bool) {
	end = start + max(0, strings.IndexByte(ahead(s.line, start, margin), '<'))
	found = strings.HasPrefix(s.line[end:], "</")
	if found && (field{demand: d}).acceptsQuoted(s.line[start:end]) {
		s.hide(start, end)
	}
	return end, found
}

// isNameOfPair reports whether line[start:end] is the value of a "name" field, as in Kubernetes' env lists.
func isNameOfPair(line string, start, end int) bool {
	if c := byteAt(line, end); c != 0 && !oneOf(c, `"'\,< `) {
		return false
	}
	before := behind(line, start, 96)
	if strings.HasSuffix(before, "/") { // a parameter's path
		before = before[:skipBack(before, len(before), dotted|plusSlash)]
	}
	label := strings.TrimRight(before, `"'\ :=>`)
	return strings.ContainsAny(before[len(label):], ":=>") && nameLabels.holds(label[skipBack(label, len(label), letter):])
}

// hidePair looks from i on for the "value" field that goes with a secret's name, here or on the next lines.
func (s *scanner) hidePair(i int, d demand) int {
	if strings.HasPrefix(s.line[i:], `">`) { // <entry key="password">…</entry>
		if end, found := s.hideElementText(i+len(`">`), d); found {
			return end
		}
	}
	if end, done := s.hideValueField(i, d); done {
		return end
	}
	s.next.pair, s.next.pairLines = d, pairReach
	return i
}

// hideEarlierValue deals with {"value": "…", "name": "…"}, where the name at start comes second.
func (s *scanner) hideEarlierValue(start int, d demand) {
	const label = `{"value":`
	before := behind(s.line, start, 512)
	if n := strings.LastIndex(before, label); n >= 0 && !strings.Contains(before[n:], `"}`) && strings.Count(before[n:], `":`) == 2 {
		value := skip(s.line, start-len(before)+n+len(label), blank)
		if body, closer := openingQuote(s.line, value); closer != "" {
			s.hideQuoted(field{name: "value", demand: d, form: spaced}, body, closer)
		}
	}
}

// hideValueField reports whether it found the field, or the end of the record that should hold it.
func (s *scanner) hideValueField(from int, d demand) (end int, done bool) {
	line := s.line
	limit := min(from+160, len(line))
	for i := from; i < limit; i++ {
		if line[i] == '}' || strings.HasPrefix(line[i:], "/>") {
			return from, true
		}
		if !is(line[i], letter) {
			continue
		}
		start := i
		i = skip(line[:limit], i, letter)
		word := line[start:i]
		switch {
		case byteAt(line, start-1) == '/':
		case byteAt(line, start-1) == '<' && byteAt(line, i) == '>' && (word == "value" || word == "string"):
			end, _ = s.hideElementText(i+1, d)
			return end, true
		case strings.EqualFold(word, "value"), word == "ParameterValue":
			if value, form, ok := separator(line, start, i); ok && form <= spaced {
				return s.hideValue(field{word, d, form, leadsLine(line, start), start, byteAt(line, start-1)}, value), true
			}
		case nameLabels.holds(word), word == "valueFrom":
			return from, true
		}
		i--
	}
	return from, limit < len(line)
}

// await notes that the value of f is due on the next line.
func (s *scanner) await(f field) {
	s.next.awaited, s.next.prefix = f.demand, s.line[:f.column]
}

// sharedPrefix returns the length of the whole words that two lines start with, taking any digit for any other.
func sharedPrefix(a, b string) (n int) {
	for i := 0; i < min(len(a), len(b)) && (a[i] == b[i] || is(a[i], digit) && is(b[i], digit)); i++ {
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
		if _, done := s.hideValueField(0, prev.pair); !done && s.next.pairLines == 0 {
			s.next.pair, s.next.pairLines = prev.pair, prev.pairLines-1
		}
	}
}

// continueQuote hides the next line of a quoted secret. After a single quote mark, which may just have lost
// its partner, a line must close it or be one odd word; any other line shows that the log has moved on.
func (s *scanner) continueQuote(indent int) {
	line, closer := s.line, s.prev.openQuote
	end := closingQuote(line, indent, closer)
	text := line[indent:end]
	switch closed := end < len(line); {
	case closed && (len(closer) == 3 || len(line)-end <= len(closer)+1):
		s.hide(indent, end)
	case !closed && (len(closer) == 3 || !has(text, blank) && !isPlainWord(text) && !strings.Contains(strings.TrimRight(text, "="), "=")):
		if !strings.HasPrefix(text, "-----") {
			s.hide(indent, end)
		}
		s.next.openQuote, s.next.quoteLines = closer, s.prev.quoteLines-1
	}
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
	if rest := line[skip(line, end, quote):]; strings.Trim(rest, ",}]") != "" && rest != ` \` && !strings.HasPrefix(rest, " -") {
		return
	}
	d := s.prev.awaited
	if d >= wantUnusual && start > 0 && len(value) >= 8 && isUnusual(value) && !strings.ContainsAny(value, ":=(<") && !strings.HasSuffix(value, ",") || min(d, wantRandom).satisfies(value) {
		if !isStandIn(value) && !isCode(value) {
			s.hide(start, end)
			s.next.awaited = d
		}
	}
}
