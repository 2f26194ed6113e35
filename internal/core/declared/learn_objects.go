package declared

import (
	"fmt"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// LearnObjects writes a profile of what a provider keeps under a name.
// It calls lookUp for each kind, and leaves out an object whose check would not pass.
func LearnObjects(
	target string, now time.Time, listings []objects.Listing, lookUp func([]objects.Object) []objects.Sighting,
) Learned {
	learned := Learned{
		Text: fmt.Sprintf("# read-only: learned from %s on %s. Keep what matters, and delete the rest.\nversion = 1\n",
			target, now.Format(time.DateOnly)),
	}
	for _, listing := range listings {
		learned.addObjects(listing, lookUp)
	}
	return learned
}

func (l *Learned) addObjects(listing objects.Listing, lookUp func([]objects.Object) []objects.Sighting) {
	what := string(listing.Kind) + "s"
	if listing.Problem != "" {
		l.Problems = append(l.Problems, "the "+what+" could not be listed: "+listing.Problem)
		l.Text += "\n# The " + what + " could not be listed.\n"
		return
	}
	chosen := slices.DeleteFunc(slices.Clone(listing.Objects), isUnfit)
	chosen = chosen[:min(len(chosen), maxLearned)]
	for i, seen := range lookUp(chosen) {
		o := object{chosen[i], -1}
		check := Check{ID: string(o.Kind) + " " + o.Name, Subject: string(o.Kind), assertion: o}
		outcome := JudgeObjects([]Check{check}, []objects.Sighting{seen})[0]
		if outcome.Status == report.Pass {
			l.Text += "\n" + o.draft().String()
			l.Checks++
			continue
		}
		l.Text += fmt.Sprintf("\n# The %s was left out: %q\n", check.ID, shown(outcome.Summary))
		if seen.Problem != "" {
			l.Problems = append(l.Problems, "the "+check.ID+" could not be looked up: "+seen.Problem)
		}
	}
	if more := len(listing.Objects) - len(chosen); more > 0 {
		l.Text += fmt.Sprintf("\n# %d more %s were left out.\n", more, what)
	}
}

// isUnfit is true for a name that no check could have, or that looks like a token.
// The name is judged alone, since after "secret =" many an ordinary one would look like a password.
func isUnfit(o objects.Object) bool {
	_, err := object{Object: o}.draft().Validate()
	return err != nil || redact.String(o.Name) != o.Name
}

func (o object) draft() Draft {
	draft := Draft{}.WithText(string(o.Kind), o.Name)
	keys := slices.DeleteFunc(slices.Sorted(slices.Values(o.Keys)), func(key string) bool { return !isKeyName(key) })
	if len(keys) == 0 {
		return draft
	}
	return draft.With("keys", tomlfile.List(keys[:min(len(keys), maxItems)]))
}
