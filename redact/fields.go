package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
)

// This file finds a secret's name in a line, and reads the text around it.

// A field is a secret's name, and what the text around it says about the value to come.
type field struct {
	name       string
	threshold  threshold
	form       form
	startsLine bool // the name starts its line, as in a file of settings
	column     int  // where the name starts
	before     byte // the character before the name
}

// findNamed reads the name around an anchor, and hides the value that goes with it.
func findNamed(s *scanner, at, _ int) int {
	line := s.line
	start, end := skipBack(line, at, dotted), skip(line, at, dotted)
	if byteAt(line, start-1) == '\\' && oneOf(line[start], "nrt") && start < at {
		start++
	} else if byteAt(line, start-1) == '%' && start+2 <= at {
		start += 2
	} else if strings.HasPrefix(line[start:at], "u0026") {
		start += 5
	}
	start = max(start, end-96)
	f := field{name: line[start:end], column: start, before: byteAt(line, start-1)}
	isClosingTag := (f.before == '/' || f.before == ':') && byteAt(line, end) == '>'
	if isClosingTag {
		s.hideElement(start, thresholdOf(f.name))
		return end
	}
	if strings.HasSuffix(f.name, ".") {
		return end
	}

	value, form, joined := separator(line, start, end)
	f.threshold = thresholdOf(f.name)
	if f.threshold == wantOpaque && f.before == ' ' && strings.EqualFold(f.name, "key") {
		f.threshold = thresholdOfKeyPhrase(behind(line, start-1, 24), form)
	}
	if f.threshold == notSecret {
		return end
	}
	if isNameOfPair(line, start, end) {
		s.hideEarlierValue(start, f.threshold)
		return max(end, s.hidePair(end, f.threshold))
	}
	if !joined {
		if f.before == '<' && line[end:] == ">" {
			s.await(f)
		}
		return end
	}
	f.form = form
	f.startsLine = startsLine(line, start)
	s.adjustForContext(&f, start, end)
	return max(end, s.hideValue(f, value))
}

// thresholdOfKeyPhrase grades "key" by the word before it, as in "API key" and "public key".
func thresholdOfKeyPhrase(before string, form form) threshold {
	kind := before[skipBack(before, len(before), letter):]
	switch {
	case kind == "":
		return wantOpaque
	case secretname.Matches(kind + "_keys"), kind == "certificate" && form != loose:
		return wantRandom
	case secretname.Matches(kind+"_key") && form != loose:
		return wantOpaque
	}
	return notSecret
}

// adjustForContext adjusts the threshold for where the name stands.
func (s *scanner) adjustForContext(f *field, start, end int) {
	next := byteAt(s.line, end)
	switch {
	case f.before == '$' && f.form != tight && !strings.HasPrefix(s.line[end:], " ="), // a variable is being read
		f.before == '/' && (next == ':' || f.form == loose), // a file's name, in a message
		f.name == "PASS" && f.form != tight:                 // a test's result
		f.threshold = min(f.threshold, wantOpaque)
		if f.name == "PASS" || f.before == '/' {
			f.threshold = notSecret
		}
	case f.before == '/' && isTestName(s.line, start):
		f.threshold = min(f.threshold, wantRandom)
	case f.form == spaced && (strings.HasPrefix(f.name, "self.") || strings.HasPrefix(f.name, "this.")):
		f.threshold = min(f.threshold, wantLiteral)
	case f.before == ':' && next == ':' && byteAt(s.line, end+1) != ' ': // an ARN
		f.threshold = min(f.threshold, wantOpaque)
	case f.name == "--auth" && startsLoginPair(ahead(s.line, end+1, 64)):
		f.threshold = wantPasswordLike
	case (f.before == '?' || f.before == '&') && f.form == tight:
		f.threshold = max(f.threshold, wantRandom)
	case f.before == ';' && f.form == tight && strings.EqualFold(f.name, "pwd"):
		f.threshold = wantAnything
	case f.form == loose && f.name == "password" && s.prev.netrcLines > 0 && start == skip(s.line, 0, blank),
		f.form == loose && f.startsLine && isDirective(f.name):
		f.form = tight
	}
}

// startsLoginPair reports whether the first word of text could be user:password.
func startsLoginPair(text string) bool {
	return strings.Contains(text[:skipUntil(text, 0, blank)], ":")
}

// isTestName reports whether the word that reaches up to end is a Go test's, as in TestAuth/token=expired.
func isTestName(line string, end int) bool {
	before := behind(line, end, 256)
	word := before[strings.LastIndexAny(before, " \t\"'")+1:]
	return hasAnyPrefix(word, "Test", "Benchmark", "Fuzz")
}

// isDirective lists the settings of Redis and OpenLDAP that take a password after a space.
func isDirective(name string) bool {
	return name == "requirepass" || name == "masterauth" || name == "rootpw" || name == "bindpw"
}

// startsLine reports whether only indentation, a list's dash or a shell keyword comes before start.
func startsLine(line string, start int) bool {
	if start > 128 {
		return false
	}
	switch strings.Trim(line[:start], " \t-+>\"'") {
	case "", "export", "ENV", "ARG", "set":
		return true
	}
	return false
}
