package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
)

// This file decides whether the value beside a secret's name is a secret.

// isMetBy applies the thresholds that depend on the value alone.
func (d threshold) isMetBy(value string) bool {
	switch d {
	case wantOpaque:
		return isOpaque(value)
	case wantRandom:
		return isRandomToken(value)
	case wantPasswordLike:
		return len(value) >= 8 && isPasswordLike(value) && !has(value, blank) && !strings.Contains(value, "://")
	case wantLiteral:
		return len(value) >= 3 && (len(value) >= 6 || has(value, letter))
	}
	return d == wantAnything && value != "0" && value != "1"
}

// acceptsQuoted reports whether a value in quotes is a secret.
func (f field) acceptsQuoted(value string) bool {
	if isPlaceholder(value) || isProse(value) || !f.threshold.isMetBy(value) {
		return false
	}
	switch {
	case f.form == loose:
		// SQL has PASSWORD 'word'; elsewhere a quoted word after a name is the secret's own name.
		if f.name == "PASSWORD" {
			return true
		}
		return isPasswordLike(value) && !has(value, blank) && (f.threshold == wantAnything || isRandomToken(value))
	case f.form == flagged:
		return f.acceptsArgument(value)
	case f.form == inCode:
		return isPasswordLike(value) && !has(value, blank)
	case f.form == spaced && isWords(value):
		return f.acceptsQuotedWords(value)
	}
	return true
}

// acceptsQuotedWords spares a constant that holds a name, and a parser's or a model's token.
func (f field) acceptsQuotedWords(value string) bool {
	if strings.EqualFold(value, f.name) {
		return false
	}
	if f.threshold == wantAnything {
		return true
	}
	if strings.ContainsAny(value, "_-.") && secretname.Matches(value) {
		return false
	}
	return len(value) >= 8 || !isPlainWord(f.name)
}

// acceptsArgument spares what help texts put after a flag.
func (f field) acceptsArgument(value string) bool {
	word := strings.TrimRight(value, ".,:;)]'`")
	switch {
	case word == "",
		word[0] == '-' && (len(word) < 16 || !looksRandom(word)), // the next flag
		oneOf(word[0], "|>&") && len(word) < 3:                   // a shell operator
		return false
	case isWords(word):
		if f.threshold != wantAnything || !has(word, lower) {
			return false
		}
		return !proseWords.holds(word) && !typeNames.holds(word) && !secretname.Matches(word)
	}
	return !strings.HasPrefix(word, "id=") && !strings.HasPrefix(word, "[=")
}

// acceptsBare reports whether the unquoted value at line[start:end] is a secret.
func (f field) acceptsBare(line string, start, end int) bool {
	value := line[start:end]
	if f.form == loose {
		value = strings.TrimRight(value, ".:")
	}
	if isPlaceholder(value) || !f.threshold.isMetBy(value) {
		return false
	}
	if len(value) > 256 {
		return true
	}
	isSetting := f.form == tight && !has(f.name, lower) && (f.startsLine || !oneOf(byteAt(line, end), ",)"))
	if !isSetting && isCode(line[start:]) {
		return false
	}
	if hasAnyPrefix(value, "https://", "http://") {
		return false
	}
	rest := strings.TrimSpace(ahead(line, end, 64))
	switch f.form {
	case loose:
		return f.acceptsLoose(value)
	case flagged:
		return f.acceptsArgument(value)
	case tight:
		return f.acceptsTight(value, rest, isSetting)
	}
	return f.acceptsSpaced(behind(line, start, 128), value, rest)
}

// acceptsLoose judges a value that only a space or a word such as "is" joins to its name.
func (f field) acceptsLoose(value string) bool {
	namesPassword := f.threshold == wantAnything && (!has(f.name, lower) || passwordNames.holdsSuffixOf(f.name))
	if namesPassword {
		return isPasswordInProse(value) || isRandomToken(value)
	}
	if f.threshold < wantRandom || !isRandomToken(value) || hasInnerEquals(value) {
		return false
	}
	isHashOrUUID := only(value, hex|dash)
	return f.threshold > wantRandom || !isHashOrUUID
}

// isPasswordInProse accepts a password that can't be taken for markup, a path or an identifier.
func isPasswordInProse(value string) bool {
	if len(value) < 7 || !isPasswordLike(value) {
		return false
	}
	if strings.ContainsAny(value, `=:/\()[]<>"',`) || strings.Contains(value, "**") {
		return false
	}
	return looksRandom(value) || !strings.ContainsAny(value, "-_.")
}

// acceptsTight judges name=value.
func (f field) acceptsTight(value, rest string, isSetting bool) bool {
	if f.name[0] == '-' && only(value, upper|underscore|dash) { // --password=PASSWORD
		return false
	}
	isArgument := oneOf(byteAt(rest, 0), ",)") && isWords(value) && !isSetting
	if !isArgument {
		return true
	}
	if f.threshold != wantAnything || !isPlainWord(value) || len(value) <= 4 {
		return false
	}
	// connect(password=hunter) shows a secret. connect(password=passwd) names a variable.
	namesVariable := value == f.name || passwordNames.holdsSuffixOf(value) || typeNames.holds(value)
	return !namesVariable
}

// acceptsSpaced judges name: value and name = value, which are as common in prose and programs as in settings.
func (f field) acceptsSpaced(before, value, rest string) bool {
	if has(value, blank) { // phraseEnd has judged it
		return !oneOf(value[0], "<([")
	}
	word := strings.TrimRight(strings.TrimLeft(value, "&*!"), ".,:;!?")
	switch {
	case only(word, digit|dot|dash) || isHexNumber(word):
		return len(word) >= 4 && only(word, digit) && (rest == "" || oneOf(rest[0], ",}#"))
	case !isPrintableASCII(word):
		return f.startsLine && rest == ""
	case !isWords(word):
		if len(word) < 4 || strings.HasSuffix(value, ":") {
			return false
		}
		if has(word, digit) {
			return true
		}
		return len(word) >= 6 && (only(word, anyToken) || isPasswordLike(value) || looksRandom(word))
	}
	endsLine := word == value && (rest == "" || rest[0] == '#')
	return endsLine && f.acceptsSpacedWords(before, word)
}

// acceptsSpacedWords judges a value of plain words at the end of its line.
func (f field) acceptsSpacedWords(before, word string) bool {
	if f.threshold != wantAnything || proseWords.holds(word) || typeNames.holds(word) {
		return false
	}
	if strings.HasSuffix(before, ":= ") {
		return false
	}
	if strings.HasSuffix(before, "= ") && f.assignsVariable(word) {
		return false
	}
	if f.startsLine {
		return true
	}
	return len(word) >= 6 && only(word, lower|dash) && !errorWords.holdsWordOf(before)
}

// assignsVariable reports whether the word in name = word is more likely a variable than a password.
func (f field) assignsVariable(word string) bool {
	isIdentifier := !isPlainWord(word) && !strings.Contains(word, "-")
	setsField := strings.Contains(f.name, ".") && passwordNames.holdsSuffixOf(word) // self.password = password
	return isIdentifier || setsField || len(word) < 5
}
