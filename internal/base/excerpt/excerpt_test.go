package excerpt

import (
	"slices"
	"strings"
	"testing"
)

func TestAListCountsWhatItLeavesOut(t *testing.T) {
	items := []string{"a", "b", "c"}
	for _, test := range []struct {
		limit       int
		list, items string
	}{
		{1, "a and 2 more", "a|and 2 more"},
		{2, "a, b and 1 more", "a|b|and 1 more"},
		{3, "a, b, c", "a|b|c"},
	} {
		if got := List(items, test.limit); got != test.list {
			t.Errorf("List with limit %d: %q", test.limit, got)
		}
		if got := strings.Join(Items(items, test.limit), "|"); got != test.items {
			t.Errorf("Items with limit %d: %q", test.limit, got)
		}
	}
	if !slices.Equal(items, []string{"a", "b", "c"}) {
		t.Errorf("the caller's items became %q", items)
	}
}

func TestALineIsCutBetweenCharacters(t *testing.T) {
	const text = " é\n\tüö "
	if got := Line(text, 4); got != "é üö" {
		t.Errorf("at the limit: %q", got)
	}
	if got := Line(text, 3); got != "é ü…" {
		t.Errorf("past the limit: %q", got)
	}
}
