package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestTheWayBackIsAlwaysWhatRanBefore(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var s hostState
		keep := rapid.IntRange(1, 4).Draw(t, "keep")
		for _, n := range rapid.SliceOf(rapid.IntRange(0, 7)).Draw(t, "steps") {
			if n == 0 {
				s.live = cmp.Or(s.before(), s.live)
				continue
			}
			was, id := s.live, fmt.Sprintf("%016x", n)
			s = s.afterDeploy(release{id, "none", encodeFields("", "a b", "v,1")}, keep)
			again, ok := parseState(strings.Fields(s.String()))
			if !ok || again.String() != s.String() || s.live != id || (was != id && s.before() != was) || len(s.good) > max(keep, 2) {
				t.Fatalf("after %s came %v", was, s)
			}
		}
	})
}

func TestSettingsKeepAnyArgument(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		app := App{Runner: runnerProcess, Start: append([]string{"run"}, rapid.SliceOf(rapid.String()).Draw(t, "arguments")...)}
		var got []string
		for _, field := range app.settings().fields()[fixedFields:] {
			got = append(got, field[1:])
		}
		_, ok := parseState([]string{"1", "0000000000000000", "0000000000000000," + string(app.settings())})
		if !ok || !slices.Equal(got, app.argv()) {
			t.Fatalf("%q", got)
		}
	})
}
