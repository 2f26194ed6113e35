package declared

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/redact"
)

// Evidence is all that Judge may look at.
type Evidence struct {
	Target string // its name
	// Logs are the units and the files that the target lists.
	Logs []string
	// Lines are the probe's facts, by their record's number. They are the target's claims, and are not redacted.
	Lines map[string][]string
	// Offers are the algorithms and login methods that the SSH server offered us.
	Offers []string
	Now    time.Time
	// Released says that the answers are from the released script, to the questions of AskReleased.
	Released bool
}

type answers struct {
	Evidence
	places  map[question]place
	replies map[int]*reply // by record
	// outdated says that the check in hand needs more than the released script can tell.
	outdated bool
}

// A reply is the answer to one record. Each line is a word, and then the rest.
type reply struct {
	byWord map[string][]string
	// problem says why there is no whole answer. It is empty if there is one.
	problem string
	late    bool
}

// needsTodaysScript returns the problem of all that the released script can't answer, or answers wrongly.
func (a *answers) needsTodaysScript() string {
	a.outdated = true
	return "the key is locked to an earlier probe, which can't tell"
}

func newAnswers(questions Questions, e Evidence) *answers {
	return &answers{Evidence: e, places: questions.places, replies: map[int]*reply{}}
}

func (a *answers) to(q question) *reply {
	if a.Released && q.script == todaysScript {
		return &reply{problem: a.needsTodaysScript()}
	}
	record := a.places[q].record
	if a.replies[record] == nil {
		a.replies[record] = newReply(a.Lines[strconv.Itoa(record)], q.seconds)
	}
	return a.replies[record]
}

func newReply(lines []string, seconds int) *reply {
	r := &reply{byWord: map[string][]string{}}
	for _, line := range lines {
		word, rest, _ := strings.Cut(line, " ")
		r.byWord[word] = append(r.byWord[word], rest)
	}
	switch {
	case r.has("needs"):
		r.problem = "the target lacks a tool; install " + shown(r.first("needs"))
	case r.has("error"):
		r.problem = cmp.Or(shown(r.first("error")), "a tool failed")
	case r.has("end"):
	case r.has("late"):
		r.late = true
		r.problem = fmt.Sprintf("there was no answer in %ss", shown(cmp.Or(r.first("late"), strconv.Itoa(seconds))))
	default:
		r.problem = "the probe ended before it had answered; raise --timeout, or see to the account's process limit"
	}
	return r
}

func (r *reply) has(word string) bool { return len(r.byWord[word]) > 0 }

func (r *reply) all(word string) []string { return r.byWord[word] }

func (r *reply) first(word string) string {
	if !r.has(word) {
		return ""
	}
	return r.byWord[word][0]
}

func (r *reply) last(word string) string {
	if !r.has(word) {
		return ""
	}
	return r.byWord[word][len(r.byWord[word])-1]
}

// shown fits a target's words into a sentence. It redacts first, since a cut secret would not be recognised.
func shown(text string) string {
	return excerpt.Line(redact.String(text), 120)
}

// few names the first of many items.
func few(items []string) string {
	var names []string
	for _, item := range items {
		names = append(names, shown(item))
	}
	return excerpt.List(names, 6)
}
