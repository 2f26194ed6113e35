package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// maxKeyGap is how many lines with no key material an open key outlasts: its headers,
// or another program's lines in between. Those lines are shown, so a key with no end hides nothing else.
const maxKeyGap = 8

// armourLabel reads the label of a BEGIN or END line, and reports whether it is a private key's.
func armourLabel(line string, start int) (end int, private bool) {
	label := ahead(line, start, 48)
	label = label[:skip(label, 0, alnum|blank)]
	private = strings.Contains(label, "PRIVATE KEY") ||
		strings.Contains(label, "SECRET KEY") ||
		strings.Contains(label, "Static key")
	return skip(line, start+len(label), dash), private
}

func findKeyStart(s *scanner, _, after int) int {
	end, private := armourLabel(s.line, after)
	if private {
		s.openKey(end)
	}
	return after
}

func findKeyEnd(s *scanner, at, after int) int {
	if _, private := armourLabel(s.line, after); private {
		if at > s.keyScanned {
			s.hideKeyMaterial(max(s.keyScanned, at-margin), at, false)
		}
		s.next.keyEnded = true
	}
	return after
}

func findPuTTY(s *scanner, at, after int) int {
	if strings.HasSuffix(s.line[at:after], "MAC: ") {
		s.hide(after, skip(s.line, after, hex))
		s.next.keyLines = 0
	} else {
		s.openKey(after)
	}
	return after
}

// findBareKey knows a key by its first bytes: the body of a PEM file without its armour,
// or a whole file in base64, as Kubernetes keeps it.
func findBareKey(s *scanner, at, after int) int {
	head := ahead(s.line, at, 48)
	if len(head) < 48 || !startsWord(s.line, at) || !only(head, base64Body) {
		return after
	}
	data, _ := base64.StdEncoding.DecodeString(head)
	switch {
	case isPrivateDER(data),
		bytes.HasPrefix(data, []byte("openssh-key-v1")),
		bytes.Contains(data, []byte(" PRIVATE KEY")):
		s.openKey(at)
	}
	return after
}

// isPrivateDER looks for a sequence that opens with a small version number. Certificates,
// requests and public keys open with another sequence or with a long integer.
func isPrivateDER(data []byte) bool {
	content := data[2:]
	if data[1] == 0x81 || data[1] == 0x82 {
		content = content[data[1]-0x80:]
	}
	return content[0] == 2 && content[1] == 1 && content[2] <= 3 && oneOf(content[3], "\x02\x04\x30")
}

// findKeyParameter hides the private numbers of a JSON web key.
func findKeyParameter(s *scanner, _, after int) int {
	start := skip(s.line, after, blank) + 1
	if byteAt(s.line, start-1) != '"' {
		return after
	}
	end := skip(s.line, start, urlSafe)
	if value := s.line[start:end]; len(value) >= 42 && byteAt(s.line, end) == '"' && isOpaque(value) {
		s.hide(start, end)
	}
	return end
}

// openKey hides key material from start up to the next armour line, and leaves the key open if there is none.
func (s *scanner) openKey(start int) {
	if start < s.keyScanned {
		return
	}
	end, closed := nextArmour(s.line, start)
	found := s.hideKeyMaterial(start, end, false)
	s.next.keyLines = 0
	if !closed {
		s.next.keyLines = maxKeyGap
		s.next.afterKeyBody = found || start == len(s.line)
	}
}

// continueKey deals with a line that follows an open key.
func (s *scanner) continueKey() {
	if s.prev.keyLines == 0 {
		return
	}
	end, closed := nextArmour(s.line, 0)
	found := s.hideKeyMaterial(0, end, s.prev.afterKeyBody)
	switch {
	case closed:
	case found:
		s.next.keyLines = maxKeyGap
		s.next.afterKeyBody = true
	default:
		s.next.keyLines = max(s.next.keyLines, s.prev.keyLines-1)
	}
}

func nextArmour(line string, i int) (at int, found bool) {
	for {
		n := strings.Index(line[i:], "--")
		if n < 0 {
			return len(line), false
		}
		at = i + n
		i = skip(line, at, dash)
		if hasAnyPrefix(line[i:], "END ", "BEGIN ", " END ", " BEGIN ") {
			return at, true
		}
	}
}

// hideKeyMaterial hides the runs of base64 in line[start:end] and leaves the rest,
// such as indentation, quotes or a logger's prefix. afterBody says that a short last line may be due.
func (s *scanner) hideKeyMaterial(start, end int, afterBody bool) (found bool) {
	s.keyScanned = end
	text := s.line[:end]
	last := -1 // where the latest run of key material ended
	for i := skipUntil(text, start, base64Text); i < end; i = skipUntil(text, i, base64Text) {
		if byteAt(text, i-1) == '\\' && oneOf(text[i], "nrt") {
			i++
			continue
		}
		from := i
		i = skip(text, i, base64Text)
		for strings.HasPrefix(text[i:], `\/`) { // as some JSON encoders write a slash
			i = skip(text, i+1, base64Text)
		}
		run := text[from:i]
		if run == "+" && isPlusOperator(text, from) {
			continue
		}
		follows := last >= 0 && isFoldedLineBreak(text[last:from])
		isLast := end-i <= 8 && strings.Trim(text[i:], `\nr "',;+`) == ""
		beforeArmour := isLast && end < len(s.line)
		switch {
		case follows && (isKeyBody(run) || isKeyTail(run) || beforeArmour):
			s.hide(last, i)
		case isKeyBody(run):
			s.hide(from, i)
		case !isLast || !isKeyTail(run):
			continue
		case last >= 0 && beforeArmour, // between key material and the END line
			afterBody && from == skip(text, 0, blank|quote), // alone on the line after key material
			(afterBody || len(run) >= 12) && !only(run, hex) && isPaddedOrRandom(run):
			s.hide(from, i)
		default:
			continue
		}
		last = i
		found = true
	}
	return found
}

// isPlusOperator reports whether the lone plus sign at i marks a line of a diff, or joins two strings.
func isPlusOperator(text string, i int) bool {
	joinsStrings := byteAt(text, i-2) == '"' && !is(byteAt(text, i+2), base64Text)
	return i == 0 || joinsStrings
}

// isFoldedLineBreak reports whether gap is what a line break becomes when a key is put on one line.
func isFoldedLineBreak(gap string) bool {
	return len(gap) <= 8 && strings.Trim(gap, `\nr `) == ""
}

func isKeyBody(run string) bool {
	return len(run) >= 16 && has(run, upper) && has(run, lower) && (len(run) >= 60 || randomness(run)*4 >= len(run))
}

// isKeyTail reports whether run could be a key's short last line, rather than a word.
func isKeyTail(run string) bool {
	if run == "" {
		return false
	}
	body := strings.Trim(run, "=")
	if strings.Contains(body, "=") {
		return false
	}
	isPadded := body != run
	isWordOrNumber := isPlainWord(run) || only(run, digit)
	return isPadded || !isWordOrNumber || (len(run) >= 8 && looksRandom(run))
}

func isPaddedOrRandom(run string) bool {
	if strings.HasSuffix(run, "=") {
		return true
	}
	return len(run) >= 4 && has(run, upper) && has(run, lower) && !isWords(run)
}
