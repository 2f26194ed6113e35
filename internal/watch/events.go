package watch

import (
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/report"
)

// An Event is one line of watch's output.
type Event struct {
	Schema int    `json:"schema"`
	Target string `json:"target"` // or known_hosts or policy.toml, if the check is "definition"
	report.Transition
	Next *report.Next `json:"next,omitempty"`
	// Hop is the jump host at fault, if any. A next command for the target is then to be run there.
	Hop string `json:"hop,omitempty"`
}

func newEvent(target, check, from, to, summary string, next *report.Next) Event {
	change := report.Transition{Time: time.Now().UTC(), Check: check, From: from, To: to, Summary: summary}
	return Event{Target: target, Transition: change, Next: next}
}

// A memory is what watch has told of one target. It is apart from the stored history,
// where another doctor may have seen a change first.
type memory struct {
	known history.Known
	drift string // the summary of the drift that was told last
}

// events tells all of a first result that did not pass, and later only what is new.
func (m *memory) events(result report.Result, at time.Time) []Event {
	var events []Event
	if m.known.Verdict == "" && history.StoppedBy(result) == "" {
		events = append(events, newEvent(result.Target, history.Doctor, history.None, string(result.Status),
			"first round", nil))
	}
	next := map[string]*report.Next{}
	if result.Error != nil {
		next[history.Doctor] = &result.Error.Next
	}
	for _, check := range result.Checks {
		next[check.ID] = check.Next
		if check.ID != history.Drift {
			continue
		}
		if check.Status == report.Warn && check.Summary != m.drift {
			events = append(events, newEvent(result.Target, check.ID, "pass", "warn", check.Summary, check.Next))
		}
		m.drift = check.Summary
	}
	for _, change := range m.known.Update(result, at) {
		event := Event{Target: result.Target, Transition: change}
		if change.To != string(report.Pass) {
			event.Next = next[change.Check]
		}
		if change.Check == history.Doctor && result.Error != nil {
			event.Hop = result.Error.Hop
		}
		events = append(events, event)
	}
	return events
}
