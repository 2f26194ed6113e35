package redact

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file hides the data of a Kubernetes Secret.
//
// kubectl sorts an object's keys, so the data comes before the kind, and a stream can't wait for it.
// Until the kind is known, a value is hidden if it is evidently base64, which a ConfigMap's seldom is.

// A manifest is an object that is, or may be, a Secret, and has one key on each line.
type manifest struct {
	open        bool
	prefix      string // what comes before the object's own keys
	isSecret    bool
	hasVersion  bool
	inData      bool
	entryColumn int // where the keys of the data start, once one was seen
}

var secretObjectKeys = words(`apiversion kind metadata type immutable data stringdata`)

func isDataKey(key string) bool { return key == "data" || key == "stringData" }

// findManifest starts at "apiVersion: v1" or "kind: Secret", whichever comes first.
func findManifest(s *scanner, at, after int) int {
	line := s.line
	before := behind(line, at, 16)
	if line[at:after] == "Secret" {
		before = strings.TrimRight(before, `"'\: `)
	}
	start := max(0, at-16) + skipBack(before, len(before), letter)
	key, value := readEntry(ahead(line, start, 32), 0)
	word := ahead(line, start+value.start, value.end-value.start)
	word = word[:skip(word, 0, alnum)]
	isSecret := key == "kind" && word == "Secret"
	mayBeSecret := key == "apiVersion" && word == "v1" && !strings.Contains(behind(line, start, 16), "ConfigMap")
	if !isSecret && !mayBeSecret {
		return after
	}
	end := start + value.start + len(word)
	if strings.Trim(ahead(line, end, 8), `"'\, `) != "" && !strings.HasPrefix(line[end:], " #") {
		return max(after, s.hideInlineSecret(start-1))
	}
	if !s.next.manifest.open {
		s.next.manifest = manifest{open: true, prefix: line[:start], isSecret: isSecret, hasVersion: mayBeSecret}
	}
	return after
}

// readEntry reads `key: value` at start, in YAML or JSON. The value is without its quotes.
func readEntry(line string, start int) (key string, value span) {
	end := skip(line, start, dotted)
	colon := skipMarks(line, end, `"'\`)
	if byteAt(line, colon) != ':' {
		return "", span{}
	}
	from := skipMarks(line, colon+1, " \t\"'\\")
	return line[start:end], span{from, from + len(strings.TrimRight(line[from:], `"'\, `))}
}

func skipMarks(line string, i int, marks string) int {
	return len(line) - len(strings.TrimLeft(line[i:], marks))
}

// continueManifest reads the next line of an open object. A line that no Secret has closes it.
func (s *scanner) continueManifest() {
	line, m := s.line, s.prev.manifest
	column := len(m.prefix)
	text := sharedPrefix(m.prefix, line)
	indent := skipMarks(line, text, " \t\"'\\+-")
	key, value := readEntry(line, indent)
	switch {
	case strings.HasPrefix(line[text:], "---"):
		return
	case m.entryColumn > 0 && indent > m.entryColumn: // a value of several lines
		if m.isSecret {
			s.hide(skip(line, text, blank), len(line))
		}
	case indent == len(line), line[indent] == '#':
	case indent > column:
		if m.inData && key != "" {
			m.entryColumn = indent
			s.hideSecretData(value, m.isSecret)
		}
	case line[indent] == '}' && indent >= column-len(`\"`):
		m.inData = false
		m.entryColumn = 0
	case indent < column, !secretObjectKeys.holds(key), key == "apiVersion" && m.hasVersion:
		return
	case key == "kind" && !strings.HasPrefix(line[value.start:], "Secret"):
		return
	default:
		m.isSecret = m.isSecret || key == "kind"
		m.hasVersion = m.hasVersion || key == "apiVersion"
		m.inData = isDataKey(key)
		m.entryColumn = 0
		if m.inData && m.isSecret && byteAt(line, value.start) == '{' && strings.Contains(line[value.start:], ":") {
			s.hide(value.start+1, value.start+len(strings.TrimSuffix(line[value.start:value.end], "}")))
		}
	}
	s.next.manifest = m
}

// hideInlineSecret reads a JSON object from its key at start, and returns how far it read.
func (s *scanner) hideInlineSecret(start int) int {
	if byteAt(s.line, start) != '"' {
		return start
	}
	decoder := json.NewDecoder(io.MultiReader(strings.NewReader("{"), strings.NewReader(s.line[start:])))
	offset := func() int { return start + int(decoder.InputOffset()) - len("{") }
	var values []span
	var kind, key string
	for depth := 0; ; {
		from := offset()
		token, err := decoder.Token()
		if err != nil {
			break
		}
		text, isText := token.(string)
		isKey := isText && byteAt(s.line, skip(s.line, offset(), blank)) == ':'
		switch {
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		case depth == 1 && isKey:
			key = text
		case depth == 1 && key == "kind":
			kind = text
		case depth == 2 && isText && !isKey && isDataKey(key):
			values = append(values, span{skipUntil(s.line, from, quote) + 1, offset() - 1})
		}
		if depth == 0 || (key != "" && !secretObjectKeys.holds(key)) {
			break
		}
	}
	if kind == "" || kind == "Secret" {
		for _, value := range values {
			s.hideSecretData(value, kind == "Secret")
		}
	}
	return offset()
}

func (s *scanner) hideSecretData(at span, isSecret bool) {
	value := s.line[at.start:at.end]
	isTemplate := hasAnyPrefix(value, "{{", "${")
	if isEvidentlyBase64(value) || (isSecret && !isBlockHeader(value) && !isTemplate) {
		s.hide(at.start, at.end)
	}
}

// isEvidentlyBase64 spares the words, numbers, paths and hashes that happen to be valid base64.
func isEvidentlyBase64(value string) bool {
	data, err := base64.StdEncoding.Strict().DecodeString(value)
	if err != nil || isPlainWord(value) || only(value, hex) {
		return false
	}
	isUnprintable := func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) }
	isText := utf8.Valid(data) && !strings.ContainsFunc(string(data), isUnprintable)
	return isText || strings.HasSuffix(value, "=") || isKeyBody(value)
}
