package visible

import (
	"slices"
	"testing"
)

func TestHiddenCharactersAreSpelledOut(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"ordinary text", "café 日本語 <b>", "café 日本語 <b>"},
		{"terminal codes", "a\x1b[8mb\rc\n", "a<U+001B>[8mb<U+000D>c<U+000A>"},
		{"no width", "a\u200bb\ufeff", "a<U+200B>b<U+FEFF>"},
		{"reversed direction", "\u202eab", "<U+202E>ab"},
		{"tag characters", "a\U000E0041", "a<U+E0041>"},
		{"variation selectors", "a\ufe01\U000E0100", "a<U+FE01><U+E0100>"},
		{"a blank letter", "a\u3164", "a<U+3164>"},
	} {
		if got := Line(test.text); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
	if got := Lines("| ", "a\n\tb\r\n"); !slices.Equal(got, []string{"| a", "|     b<U+000D>"}) {
		t.Errorf("got %q", got)
	}
}
