// Package evidence is what passes between a probe's run and its judge.
package evidence

import (
	"strconv"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Evidence is all that a judge may look at.
type Evidence struct {
	Target targets.Target
	// Script is the version of the probe that ran.
	Script Script
	Facts  Facts
	Noise  Noise
	// Offers are the algorithms and login methods that an SSH server offered us.
	Offers []string
	// Sent is when the probe was handed to the lane; no fact is older.
	Sent time.Time
	// Finished is false if the probe was stopped with some of its work undone.
	Finished bool
	// Memory is what the last doctor left.
	Memory
}

// Answers returns the facts as the judge of declared checks takes them.
func (e Evidence) Answers() declared.Evidence {
	lines := map[string][]string{}
	for _, fact := range e.Facts {
		lines[fact.Key] = append(lines[fact.Key], fact.Value)
	}
	return declared.Evidence{
		Target: e.Target.Name, Lines: lines, Offers: e.Offers, Now: time.Now(), Released: e.Script.Release > 0,
	}
}

// A Script is one version of a probe.
type Script struct {
	Text, SHA256 string
	// Release is the release that it comes from, counted from 1. It is 0 for today's script.
	Release int
}

// A Fact is one line of a probe's output, sanitised and bounded. It is the
// target's claim, and may be absurd.
type Fact struct {
	Key, Value string
	Received   time.Time
}

// Facts are in the order of arrival. A key may repeat.
type Facts []Fact

// Get returns a key's first value.
func (f Facts) Get(key string) (string, bool) {
	for _, fact := range f {
		if fact.Key == key {
			return fact.Value, true
		}
	}
	return "", false
}

// All returns a key's values.
func (f Facts) All(key string) []string {
	var values []string
	for _, fact := range f {
		if fact.Key == key {
			values = append(values, fact.Value)
		}
	}
	return values
}

// HasLowProcessLimit reports whether the account may start too few processes for a doctor to be sure of its own.
func (f Facts) HasLowProcessLimit() bool {
	text, _ := f.Get("process-limit")
	limit, err := strconv.Atoi(text)
	return err == nil && limit < 64
}

// Noise is what a login printed, on either stream, that was not the probe's.
type Noise struct {
	Lines int
	Text  string // the start of it, sanitised
}

// A Verdict is a judge's answer.
type Verdict struct {
	Checks []report.Check
	Facts  report.Facts
	// Vitals is the answer of the vitals probe.
	Vitals *report.Vitals
	// Memory, if not nil, is for the next doctor.
	Memory *Memory
	// InterruptedApp is the app whose interrupted deploy the leftovers check warns of, if any.
	InterruptedApp string
}

// An Examiner is the Go half of a probe.
type Examiner struct {
	// Input, if not nil, makes the line of data that the script finds in $input.
	Input func(targets.Target, Memory) string
	// ReleasedInput, if not nil, makes the input of an earlier release's script, where that differs.
	// It returns "" if no such script can stand in for today's with this input.
	ReleasedInput func(target targets.Target, input string) string
	Judge         func(Evidence) Verdict
	// Partial says that Judge copes with a probe that met its deadline, which
	// is then set early enough to leave time for the answer.
	Partial bool
	// AsksQuestions says that the input is declared.Questions. A locked key needs a grant for them.
	// The answers may be large, and are not redacted, since a judge must compare them as they are.
	AsksQuestions bool
}
