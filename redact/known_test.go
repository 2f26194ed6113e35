package redact

import (
	"strings"
	"testing"
)

func checkKnown(t *testing.T, known string, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		text, want := draw(seeded(1), sample)
		if got := streamed(t, text, func() int { return 1 }, known); got != want {
			t.Errorf("knowing %q, %q became %q", known, text, got)
		}
	}
}

func TestAKnownValueIsHiddenWherever(t *testing.T) {
	checkKnown(t, "plum orchard\n", "a‹plum orchard›b ‹plum orchardplum orchard›", "‹plum \x1b[1morch\u200bard›", "plum tree")
	checkKnown(t, "abababab", "‹ababababababab›c")
}

func TestAMultiLineKnownValueIsHidden(t *testing.T) {
	checkKnown(t, "first line\nsecond line\nend",
		"‹first line›\n‹second line›\n‹end›\nthe end\n",
		"web | ‹first line›\r\nweb | ‹second line›\r\nweb | ‹end›\r\n",
		`{"out":"‹first line\nsecond line\nend›"}`)
	checkKnown(t, "abcd\nefgh\nijkl", "‹abcd›\n‹efgh›\n‹ijkl›\n", "the abcd of it\n")
}

func TestShortKnownValuesLeaveTheLogReadable(t *testing.T) {
	checkKnown(t, "yes", "yes, it ran")
	checkKnown(t, "", "text")
	checkKnown(t, "{\n  \"id\": \"plum-orchard\"\n}", "{\n  ‹\"id\": \"plum-orchard\"›\n}\nfunc main() {}\n")
}

func TestAKnownValueIsHiddenAsProgramsPrintIt(t *testing.T) {
	checkKnown(t, `{"id":"plum-orchard","n":1}`, "‹{id:plum-orchard,n:1}›", "the id is ‹plum-orchard›")
	checkKnown(t, `it's a/b"c`, `+ echo '‹it'\''s a/b"c›'`, `"‹it's a/b\"c›"`, "?q=‹it%27s+a%2Fb%22c›")
}

func TestShapesAreHiddenBesideKnownValues(t *testing.T) {
	checkKnown(t, "plum-orchard", "‹plum-orchard› bought ‹glpat-«u20»›")
}

func TestAKnownValueLongerThanTheWindowIsHidden(t *testing.T) {
	value := fill(seeded(1), "«l200000»")
	if got := String("a "+value+" b", value); strings.ReplaceAll(got, mask, "") != "a  b" {
		t.Errorf("got %.200q", got)
	}
}

func TestALongPrefixOfAKnownValueIsHidden(t *testing.T) {
	checkKnown(t, "plum-river-7731-quince", "got ‹plum-river-7731-qui›...", "‹plum-river-7731-›", "the plum-river-77")
	checkKnown(t, "plum-river-77", "‹plum-river-7›", "plum-river-")
	checkKnown(t, "plum-river-7731-ü-tree", "‹plum-river-7731-ö›")
	checkKnown(t, "https://chat.example.com/in/plum-river-7731-quince",
		"‹https://chat.example.com/in/plum-river-7731›", "see https://chat.example.com/in/help")
}

func TestAKnownValueOfSixBytesOrMoreIsHidden(t *testing.T) {
	for _, value := range []string{"plum42", "plum421", "plum4217"} {
		checkKnown(t, value, "it is ‹"+value+"› today")
	}
}

func TestAKnownValueIsHiddenAfterQuoting(t *testing.T) {
	for value, spellings := range map[string][]string{
		"plum/river+7731==": {"plum/river%2B7731%3D%3D", "plum%2friver%2b7731%3d%3d", "plum%252Friver%252B7731%253D%253D", `plum\/river+7731==`},
		"grün-river-7731":   {`gr\u00fcn-river-7731`, `gr\303\274n-river-7731`, `gr\xc3\xbcn-river-7731`, "gr%C3%BCn-river-7731"},
		"plum'river-7731":   {`plum'"'"'river-7731`, `plum\'river-7731`, "plum&#39;river-7731", "plum''river-7731"},
		"plum&river 😀":      {`plum\&river\ 😀`, `plum\u0026river \ud83d\ude00`, "plum&amp;river 😀"},
	} {
		for _, spelling := range spellings {
			if got := String("saw <"+spelling+">", value); got != "saw <"+mask+">" {
				t.Errorf("%s became %s", spelling, got)
			}
		}
	}
}
