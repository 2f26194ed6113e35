package redact

import "strings"

// This file tells text that people write from text that is generated at random.

// followers lists, for each letter from a to z, those that commonly come next in a word. These pairs make up
// some 97% of those in manuals and source code, but under half of those in random letters.
var followers = [26]string{
	"bcdfgiklmnprstuvwxy", "aceijlorsuy", "acehiklorstuy", "abdeilorsuy", "abcdefgiklmnopqrstuvwxy", "acdefilorstuy",
	"aeghilnorsu", "aeimortu", "abcdefglmnoprstvxz", "aeosu", "aeins", "adefilopstuy", "abeilmopsuy",
	"acdefgiklmnopstuvy", "abcdefgiklmnoprstuvwx", "aehiloprstuy", "lu", "acdefgiklmnoprstuvwy", "acefghiklmnopstuwy",
	"acdefhilmoprstuwy", "abcdefgilmnoprst", "aeio", "adehinors", "aceipty", "eimnopst", "aeio",
}

// randomness counts what words seldom do: switch between letters and digits, change case, or pair letters oddly.
// It comes to about 0.8 a character for random letters and digits, and under 0.2 for identifiers.
func randomness(text string) int {
	n := 0
	for i := 1; i < len(text); i++ {
		switch c, before := text[i], text[i-1]; {
		case !is(c, alnum) || !is(before, alnum):
		case is(c, digit) != is(before, digit), is(c, upper) && is(before, lower),
			is(c, lower) && is(before, upper) && is(byteAt(text, i-2), upper),
			is(c, letter) && !oneOf(c|0x20, followers[before|0x20-'a']):
			n++
		}
	}
	return n
}

// looksRandom reports whether text was more likely drawn at random than written.
func looksRandom(text string) bool {
	text = ahead(text, 0, 256)
	if len(text) >= 16 && only(text, hex|dash) && has(text, digit) && has(text, hexLetter) {
		return true
	}
	for i := skipUntil(text, 0, alnum); i < len(text); {
		end := skip(text, i, alnum)
		if isRandomRun(text[i:end]) {
			return true
		}
		i = skipUntil(text, end, alnum)
	}
	return text != "" && randomness(text)*10 >= len(text)*3
}

// isRandomRun judges an unbroken run of letters and digits.
func isRandomRun(run string) bool {
	if len(run) < 20 {
		return false
	}
	isMixedHex := only(run, hex) && !only(run, digit) && !only(run, letter)
	return isMixedHex || randomness(run)*10 >= len(run)*3
}

// isRandomToken reports whether text is long and random enough to be a machine-made secret.
func isRandomToken(text string) bool {
	return len(text) >= 16 && only(text, anyToken) && looksRandom(text)
}

// isOpaque is like isRandomToken, but spares hashes and UUIDs.
func isOpaque(text string) bool {
	if len(text) < 20 || !has(text, upper) || !has(text, lower) {
		return false
	}
	return !strings.Contains(text, ".") && !hasInnerEquals(text) && isRandomToken(text)
}

// isPlainWord accepts word, Word and WORD.
func isPlainWord(text string) bool {
	if text == "" || !is(text[0], letter) {
		return false
	}
	return only(text, upper) || only(text[1:], lower)
}

// isWords accepts a word, or words joined as in an identifier, a host name or a relative path.
func isWords(text string) bool {
	if isPlainWord(text) {
		return len(text) < 12 || !looksRandom(text)
	}
	return has(text, letter) && only(text, letter|underscore|dash|dot|plusSlash) && randomness(text)*4 <= len(text)
}

// isPasswordLike accepts what people choose as passwords, and rejects words, numbers and versions.
func isPasswordLike(text string) bool {
	text = strings.TrimRight(text, ".,:;!?)")
	if len(text) < 6 || !has(text, letter) || isWords(text) {
		return false
	}
	if has(text, digit) || only(text, letter) || strings.ContainsAny(text, "!@#$%^&*") {
		return true
	}
	return len(text) >= 12 && looksRandom(text)
}
