package version

import (
	"cmp"
	"slices"
	"strings"
)

// APK is the order of apk-package(5): NUMBER{.NUMBER}[LETTER]{_SUFFIX[NUMBER]}[~HASH][-rNUMBER].
func APK(a, b string) int { return slices.CompareFunc(apkTokens(a), apkTokens(b), apkToken.compare) }

// The kinds of token. Where two versions go on with different kinds, the later kind here is the newer.
const (
	apkPreRelease = iota
	apkEnd
	apkRevision
	apkHash
	apkSuffixNumber
	apkPostRelease
	apkLetter
	apkNumber
)

// apkSuffixes are in order. The first four come before the release itself.
var apkSuffixes = []string{"alpha", "beta", "pre", "rc", "cvs", "svn", "git", "hg", "p"}

type apkToken struct {
	kind int
	text string
	// isFraction is for a number after a dot. With a leading zero it is compared as text.
	isFraction bool
}

func (t apkToken) compare(other apkToken) int {
	hasLeadingZero := first(t.text) == '0' || first(other.text) == '0'
	switch {
	case t.kind != other.kind:
		return cmp.Compare(t.kind, other.kind)
	case t.kind == apkPreRelease, t.kind == apkPostRelease:
		return cmp.Compare(slices.Index(apkSuffixes, t.text), slices.Index(apkSuffixes, other.text))
	case t.kind == apkLetter, t.kind == apkHash, t.isFraction && hasLeadingZero:
		return strings.Compare(t.text, other.text)
	}
	return compareNumbers(t.text, other.text)
}

func apkTokens(version string) []apkToken {
	var tokens []apkToken
	for version != "" {
		token := apkToken{kind: apkLetter}
		switch c := version[0]; {
		case isDigit(c) && len(tokens) == 0, c == '.':
			token = apkToken{kind: apkNumber, isFraction: c == '.'}
			token.text, version = span(strings.TrimPrefix(version, "."), isDigit)
		case isDigit(c):
			token.kind = apkSuffixNumber
			token.text, version = span(version, isDigit)
		case c == '_':
			token.text, version = span(version[1:], isLetter)
			token.kind = apkPostRelease
			if slices.Contains(apkSuffixes[:4], token.text) {
				token.kind = apkPreRelease
			}
		case c == '~':
			token.kind = apkHash
			token.text, version = span(version[1:], func(c byte) bool { return c != '-' })
		case strings.HasPrefix(version, "-r"):
			token.kind = apkRevision
			token.text, version = span(version[2:], isDigit)
		default:
			token.text, version = version[:1], version[1:]
		}
		tokens = append(tokens, token)
	}
	return append(tokens, apkToken{kind: apkEnd})
}
