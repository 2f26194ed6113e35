package version

import (
	"cmp"
	"strings"
)

// RPM is the order of rpm's dependencies. If one side has no release, releases are not compared.
func RPM(a, b string) int { return withOptionalRelease(a, b, rpmPart) }

func withOptionalRelease(a, b string, comparePart func(a, b string) int) int {
	epochA, versionA, releaseA := split(a)
	epochB, versionB, releaseB := split(b)
	sign := cmp.Or(compareNumbers(epochA, epochB), comparePart(versionA, versionB))
	if sign != 0 || releaseA == "" || releaseB == "" {
		return sign
	}
	return comparePart(releaseA, releaseB)
}

// The kinds of rpm's segments, from the oldest to the newest.
const (
	rpmTilde = iota
	rpmEnd
	rpmCaret
	rpmLetters
	rpmNumber
)

func rpmPart(a, b string) int {
	for {
		segmentA, restA := nextSegment(a)
		segmentB, restB := nextSegment(b)
		if sign := segmentA.compare(segmentB); sign != 0 || segmentA.kind == rpmEnd {
			return sign
		}
		a, b = restA, restB
	}
}

type segment struct {
	kind int
	text string
}

func (s segment) compare(other segment) int {
	if s.kind == rpmNumber && other.kind == rpmNumber {
		return compareNumbers(s.text, other.text)
	}
	return cmp.Or(cmp.Compare(s.kind, other.kind), strings.Compare(s.text, other.text))
}

// nextSegment passes over the characters that only separate segments.
func nextSegment(text string) (next segment, rest string) {
	_, text = span(text, func(c byte) bool { return !isDigit(c) && !isLetter(c) && c != '~' && c != '^' })
	switch c := first(text); {
	case c == '~':
		return segment{kind: rpmTilde}, text[1:]
	case c == '^':
		return segment{kind: rpmCaret}, text[1:]
	case isLetter(c):
		letters, rest := span(text, isLetter)
		return segment{rpmLetters, letters}, rest
	case isDigit(c):
		digits, rest := span(text, isDigit)
		return segment{rpmNumber, digits}, rest
	}
	return segment{kind: rpmEnd}, ""
}
