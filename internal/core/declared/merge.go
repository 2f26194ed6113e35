package declared

import (
	"slices"
	"strings"
)

// fullID tells apart checks that have one subject and value, and are about different things.
func (c Check) fullID() string {
	q, isQualified := c.assertion.(qualified)
	if c.named || !isQualified {
		return c.ID
	}
	parts := slices.DeleteFunc(q.qualifiers(), func(part string) bool { return part == "" })
	return strings.Join(append([]string{c.ID}, parts...), "/")
}

// Merge lets a later check replace an earlier one of the same thing, in the earlier one's place.
// Checks of different things all stay. Where they would share an id, each gets its full one.
func Merge(checks []Check) []Check {
	var kept []Check
	places, sharers := map[string]int{}, map[string]int{}
	for _, check := range checks {
		at, seen := places[check.fullID()]
		// A name is given on purpose, so it also replaces a check that has that name as its short id.
		if !seen && check.named && sharers[check.ID] == 1 {
			at, seen = slices.IndexFunc(kept, func(earlier Check) bool { return earlier.ID == check.ID }), true
		}
		if seen {
			delete(places, kept[at].fullID())
			sharers[kept[at].ID]--
			kept[at] = check
		} else {
			at = len(kept)
			kept = append(kept, check)
		}
		places[check.fullID()] = at
		sharers[check.ID]++
	}
	for i, check := range kept {
		if sharers[check.ID] > 1 {
			kept[i].ID = check.fullID()
		}
	}
	return kept
}
