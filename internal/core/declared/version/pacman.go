package version

import "cmp"

// Pacman is the order of vercmp(8). Unlike in rpm, 1.0rc1 comes before 1.0, and the separators count.
func Pacman(a, b string) int { return withOptionalRelease(a, b, pacmanPart) }

func pacmanPart(a, b string) int {
	isSeparator := func(c byte) bool { return !isDigit(c) && !isLetter(c) }
	for a != "" && b != "" {
		var gapA, gapB string
		gapA, a = span(a, isSeparator)
		gapB, b = span(b, isSeparator)
		if a == "" || b == "" {
			break
		}
		if len(gapA) != len(gapB) {
			return cmp.Compare(len(gapA), len(gapB))
		}
		segmentA, restA := nextSegment(a)
		segmentB, restB := nextSegment(b)
		if sign := segmentA.compare(segmentB); sign != 0 {
			return sign
		}
		a, b = restA, restB
	}
	// Letters that are left over mark a pre-release. Anything else makes a version newer.
	switch {
	case a == b:
		return 0
	case isLetter(first(a)), a == "" && !isLetter(first(b)):
		return -1
	}
	return 1
}
