package declared

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/report"
)

// A presence says whether a check's subject is there. The zero value passes no check.
type presence int

const (
	unknown presence = iota // we could not look
	present
	missing
	between // neither, as for a service that is starting
)

// A finding is a subject's judgement, before absent and level are applied.
type finding struct {
	presence presence
	found    string // what was seen, or why nothing could be
	// expects, if set, replaces the subject's usual words for what was expected.
	expects string
	// flaws are the further keys that do not hold. Each says what was found and what was expected.
	flaws    []string
	next     report.Next
	measures []report.Measure
	byClient bool
}

// look starts a finding. next is the command that shows a person the subject.
func look(next report.Next) finding { return finding{next: next} }

func (f finding) is(state presence, format string, args ...any) finding {
	f.presence = state
	f.found = fmt.Sprintf(format, args...)
	return f
}

func (f finding) couldNotLook(why string) finding { return f.is(unknown, "%s", why) }

// expect adds a flaw unless the condition holds.
func (f *finding) expect(holds bool, format string, args ...any) {
	if !holds {
		f.flaws = append(f.flaws, fmt.Sprintf(format, args...))
	}
}

// Judge returns the outcome of each check, in order.
func Judge(checks []Check, e Evidence) []report.Check {
	a, known := newAnswers(Ask(checks), e), subjects()
	outcomes := make([]report.Check, len(checks))
	for i, check := range checks {
		outcomes[i] = check.conclude(check.assertion.judge(a), known[check.Subject])
	}
	return outcomes
}

func (c Check) conclude(f finding, s subject) report.Check {
	outcome := report.Check{ID: c.ID, Status: report.Fail, Source: report.Target, Declared: true, Measures: f.measures}
	if f.byClient {
		outcome.Source = report.Client
	}
	switch {
	case f.presence == unknown:
		outcome.Summary = "could not look: " + f.found
	case c.absent && f.presence != missing:
		outcome.Summary = f.found + "; expected it to be absent"
	case !c.absent && f.presence != present:
		outcome.Summary = f.found + "; expected " + cmp.Or(f.expects, s.expects)
	case len(f.flaws) > 0:
		outcome.Summary = strings.Join(f.flaws, "; ")
	default:
		outcome.Status = report.Pass
		outcome.Summary = f.found
		return outcome
	}
	if c.warns {
		outcome.Status = report.Warn
	}
	outcome.Next = &f.next
	return outcome
}

// WithoutQuestions returns the checks that need nothing of the probe.
func WithoutQuestions(checks []Check) []Check {
	asks := func(check Check) bool { return len(check.assertion.questions()) > 0 }
	return slices.DeleteFunc(slices.Clone(checks), asks)
}
