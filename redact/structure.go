package redact

import "strings"

// This file has the secrets whose name is not right before them: it is in a closing tag, or in a field of its own.

// pairReach is how many lines may come between a name field and its value field.
const pairReach = 3

var nameLabels = words(`name key parameterkey variable`)

// hideElement hides the text of the XML element whose closing tag has its name at start.
func (s *scanner) hideElement(start int, d threshold) {
	line := s.line
	end := start - 1
	if line[end] == ':' {
		end = skipBack(line, end, alnum) - 1
	}
	end--
	if byteAt(line, end) != '<' || line[end+1] != '/' {
		return
	}
	from := strings.LastIndexByte(line[:end], '>') + 1
	if strings.HasSuffix(line[:end], "]]>") {
		const opener = "<![CDATA["
		text := behind(line, end, 1024)
		if n := strings.LastIndex(text, opener); n >= 0 {
			from = end - len(text) + n + len(opener)
			end -= len("]]>")
		}
	}
	if from > 0 && from < end && (field{threshold: d}).acceptsQuoted(strings.TrimSpace(line[from:end])) {
		s.hide(from, end)
	}
}

// hideElementText hides the text from start up to a closing tag, and reports whether there is one.
func (s *scanner) hideElementText(start int, d threshold) (end int, found bool) {
	end = start + max(0, strings.IndexByte(ahead(s.line, start, margin), '<'))
	found = strings.HasPrefix(s.line[end:], "</")
	if found && (field{threshold: d}).acceptsQuoted(s.line[start:end]) {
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
	if !strings.ContainsAny(before[len(label):], ":=>") {
		return false
	}
	return nameLabels.holds(label[skipBack(label, len(label), letter):])
}

// hidePair looks from i on for the "value" field that goes with a secret's name, here or on the next lines.
func (s *scanner) hidePair(i int, d threshold) int {
	if strings.HasPrefix(s.line[i:], `">`) { // <entry key="password">…</entry>
		end, found := s.hideElementText(i+len(`">`), d)
		if found {
			return end
		}
	}
	end, done := s.hideValueField(i, d)
	if done {
		return end
	}
	s.next.pair = d
	s.next.pairLines = pairReach
	return i
}

// hideEarlierValue deals with {"value": "…", "name": "…"}, where the name at start comes second.
func (s *scanner) hideEarlierValue(start int, d threshold) {
	const label = `{"value":`
	before := behind(s.line, start, 512)
	n := strings.LastIndex(before, label)
	if n < 0 {
		return
	}
	sameObject := !strings.Contains(before[n:], `"}`) && strings.Count(before[n:], `":`) == 2
	if !sameObject {
		return
	}
	value := skip(s.line, start-len(before)+n+len(label), blank)
	if body, closer := openingQuote(s.line, value); closer != "" {
		s.hideQuoted(field{name: "value", threshold: d, form: spaced}, body, closer)
	}
}

// hideValueField reports whether it found the field, or the end of the record that should hold it.
func (s *scanner) hideValueField(from int, d threshold) (end int, done bool) {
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
				f := field{word, d, form, startsLine(line, start), start, byteAt(line, start-1)}
				return s.hideValue(f, value), true
			}
		case nameLabels.holds(word), word == "valueFrom":
			return from, true
		}
		i--
	}
	return from, limit < len(line)
}
