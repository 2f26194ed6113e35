// Package version orders the versions of packages as dpkg, rpm, apk and pacman do.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// An Order compares an installed version with a wanted one, as strings.Compare does.
type Order func(installed, wanted string) int

// OrderOf returns a package manager's order.
func OrderOf(manager string) (Order, bool) {
	order, known := map[string]Order{"dpkg": Dpkg, "rpm": RPM, "apk": APK, "pacman": Pacman}[manager]
	return order, known
}

// A Range is a list of bounds, all of which must hold. The zero value holds for any version.
type Range []bound

type bound struct{ operator, version string }

// ParseRange reads ">=3.0.11, <4". A version with no operator must be equal.
func ParseRange(text string) (Range, error) {
	const operator, version = `(>=|<=|==|!=|>>|<<|>|<|=)?`, `([0-9][0-9A-Za-z.+:~^_-]*)`
	one := regexp.MustCompile(`^` + operator + `\s*` + version + `(\s*,\s*|\s+|$)`)
	var bounds Range
	for rest := strings.TrimSpace(text); rest != "" || bounds == nil; {
		match := one.FindStringSubmatch(rest)
		if match == nil || isWildcard(match[2]) {
			const wanted = `versions with >=, >, <=, <, = or != before them, such as ">=3.0.11, <4"`
			return nil, fmt.Errorf("is %q, but must be %s", text, wanted)
		}
		bounds = append(bounds, bound{cmp.Or(match[1], "="), match[2]})
		rest = rest[len(match[0]):]
	}
	return bounds, nil
}

// isWildcard finds "1.x", which no package manager reads as a range.
func isWildcard(version string) bool { return strings.HasSuffix(strings.ToLower(version), ".x") }

// Holds reports whether a version is within the range.
func (r Range) Holds(installed string, order Order) bool {
	for _, b := range r {
		var holds bool
		switch sign := order(installed, b.version); b.operator {
		case ">=":
			holds = sign >= 0
		case "<=":
			holds = sign <= 0
		case ">", ">>":
			holds = sign > 0
		case "<", "<<":
			holds = sign < 0
		case "!=":
			holds = sign != 0
		default:
			holds = sign == 0
		}
		if !holds {
			return false
		}
	}
	return true
}

func (r Range) String() string {
	var bounds []string
	for _, b := range r {
		bounds = append(bounds, b.operator+b.version)
	}
	return strings.Join(bounds, ", ")
}
