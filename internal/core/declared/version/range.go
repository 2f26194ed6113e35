// Package version orders the versions of packages as dpkg, rpm, apk and pacman do.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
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

// HoldsForSeveral judges the installed versions of one package. The newest decides, and "=" takes any.
func (r Range) HoldsForSeveral(installed []string, order Order) bool {
	newest := []string{slices.MaxFunc(installed, order)}
	for _, b := range r {
		judged := newest
		if b.operator == "=" || b.operator == "==" {
			judged = installed
		}
		if !slices.ContainsFunc(judged, func(version string) bool { return Range{b}.Holds(version, order) }) {
			return false
		}
	}
	return true
}

// compare leaves out the installed epoch if the bound has none. Otherwise 1:9.2 would be newer than 9.8.
func (b bound) compare(installed string, order Order) int {
	installedEpoch, _, _ := split(installed)
	if wantedEpoch, _, _ := split(b.version); wantedEpoch == "" && installedEpoch != "" {
		installed = installed[len(installedEpoch)+1:]
	}
	return order(installed, b.version)
}

// Holds reports whether a version is within the range.
func (r Range) Holds(installed string, order Order) bool {
	for _, b := range r {
		var holds bool
		switch sign := b.compare(installed, order); b.operator {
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
