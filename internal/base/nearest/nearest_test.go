package nearest

import "testing"

func TestTo(t *testing.T) {
	for _, test := range []struct {
		word, want string
		likely     bool
	}{{"hots", "host", true}, {"PORT", "port", true}, {"usr", "user", true}, {"username", "user", false}} {
		if got, likely := To(test.word, []string{"host", "port", "user"}); got != test.want || likely != test.likely {
			t.Errorf("%s: got %s, %v", test.word, got, likely)
		}
	}
	if _, likely := To("host", nil); likely {
		t.Error("a guess from no candidates")
	}
}
