package declared

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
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
	flaws []string
	// details are evidence for a check that does not pass. Pass a target's words through shown.
	details  []string
	next     report.Next
	or       *report.Next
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

// Judge returns the outcome of each check, in order. Among those that did not pass, causes come before symptoms.
func Judge(checks []Check, e Evidence) []report.Check {
	if len(checks) == 0 {
		return nil
	}
	questions := Ask(checks)
	if e.Released {
		questions = AskReleased(checks)
	}
	a, known := newAnswers(questions, e), subjects()
	outcomes := make([]report.Check, len(checks))
	var findings []int // places in outcomes
	for i, check := range checks {
		a.outdated = false
		f := check.assertion.judge(a)
		if a.outdated {
			f.next = fault.Ours("authorize %s", e.Target)
		}
		outcomes[i] = check.conclude(f, known[check.Subject])
		if outcomes[i].Status != report.Pass {
			findings = append(findings, i)
		}
	}
	byCause := slices.SortedStableFunc(slices.Values(findings), func(a, b int) int {
		return depthOf(checks[a].Subject) - depthOf(checks[b].Subject)
	})
	ordered := slices.Clone(outcomes)
	for i, place := range findings {
		ordered[place] = outcomes[byCause[i]]
	}
	return ordered
}

// depthOf is greater for a subject that depends on more. A dead unit closes its port, which kills its URL.
func depthOf(subject string) int {
	return slices.Index([]string{"service", "process", "port", "dns", "connect", "tls", "http"}, subject)
}

func (c Check) conclude(f finding, s subject) report.Check {
	outcome := report.Check{
		ID: reportedID(c.ID), Status: report.Fail, Source: report.Target, Declared: true, Measures: f.measures,
	}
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
	outcome.Next, outcome.Or = &f.next, f.or
	outcome.Details = f.details
	return outcome
}

// WithoutQuestions returns the checks that need nothing of the probe.
func WithoutQuestions(checks []Check) []Check {
	asks := func(check Check) bool { return len(check.assertion.questions()) > 0 }
	return slices.DeleteFunc(slices.Clone(checks), asks)
}
