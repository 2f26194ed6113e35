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

// The model is a stack of what ran: a switch to a release on it by rollback pops, and any other switch pushes.
func TestAPlainRollbackNeverGoesToAReleaseThatWasRolledBackFrom(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var s hostState
		ran := []string{""}
		for n, step := range rapid.SliceOfN(rapid.IntRange(-3, 6), 0, mostKept).Draw(t, "steps") {
			if step < 0 || step >= len(s.good) {
				s = s.afterDeploy(release{id: fmt.Sprint(n)}, mostKept)
			} else {
				s = s.afterRollback(s.good[step].id)
			}
			if at := slices.Index(ran, s.live); at >= 0 {
				ran = ran[:at]
			}
			ran = append(ran, s.live)
			got, _ := wayBack([]host{{hostState: s}}, nil, "")
			if want := ran[len(ran)-2]; got != want || s.before() != want {
				t.Fatalf("after %q it goes to %q, from %v", ran, got, s)
			}
		}
	})
}

func TestAReleaseThatWasRolledBackFromIsPrunedInItsTurn(t *testing.T) {
	var s hostState
	for n, want := range []string{"1", "1 2", "1 3 2", "3 4 2", "3 4 5"} {
		note := encodeFields(fmt.Sprintf("2027-01-0%dT00:00:00Z", n+1))
		s = s.afterDeploy(release{id: fmt.Sprint(n + 1), note: note}, 3)
		if got := strings.Join(s.ids(), " "); got != want {
			t.Fatalf("it keeps %s, and not %s", got, want)
		}
		if s.live == "2" {
			s = s.afterRollback("1")
		}
	}
}
