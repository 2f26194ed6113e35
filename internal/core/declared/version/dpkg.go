package version

import (
	"cmp"
	"slices"
)

// Dpkg is the order of deb-version(7).
func Dpkg(a, b string) int {
	epochA, versionA, revisionA := split(a)
	epochB, versionB, revisionB := split(b)
	return cmp.Or(compareNumbers(epochA, epochB), dpkgPart(versionA, versionB), dpkgPart(revisionA, revisionB))
}

// dpkgPart compares a run of non-digits and then a number, in turn.
func dpkgPart(a, b string) int {
	notDigit := func(c byte) bool { return !isDigit(c) }
	for a != "" || b != "" {
		var textA, textB, numberA, numberB string
		textA, a = span(a, notDigit)
		textB, b = span(b, notDigit)
		numberA, a = span(a, isDigit)
		numberB, b = span(b, isDigit)
		sign := cmp.Or(slices.Compare(dpkgWeights(textA), dpkgWeights(textB)), compareNumbers(numberA, numberB))
		if sign != 0 {
			return sign
		}
	}
	return 0
}

// dpkgWeights puts a tilde before the end of the text, and letters before all other characters.
func dpkgWeights(text string) []int {
	const end = 0
	var weights []int
	for _, c := range []byte(text) {
		switch {
		case c == '~':
			weights = append(weights, end-1)
		case isLetter(c):
			weights = append(weights, int(c))
		default:
			weights = append(weights, 256+int(c))
		}
	}
	return append(weights, end)
}
