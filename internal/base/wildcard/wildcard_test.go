package wildcard

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestAgreesWithARegularExpression(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab*?[]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab*[]{0,6}`).Draw(t, "text")
		oracle := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".", "[", `\[`).Replace(pattern) + "$")
		if got := Match(pattern, text); got != oracle.MatchString(text) {
			t.Fatalf("got %v", got)
		}
	})
}
