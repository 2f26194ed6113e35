package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

const (
	changesShown = 10 // in a target's timeline
	badgesShown  = 6  // in a target's row
)

type pageTarget struct {
	Name, Address, Verdict string
	Tags                   []string
	State                  state
	Checked                time.Time // zero if it has had no doctor
	Edited                 bool
	// Findings are the checks that fail, warn or are waived. The others are in Declared and BuiltIn.
	Findings, Declared, BuiltIn []pageCheck
	// Badges are the first of the findings and the declared checks.
	Badges     []pageCheck
	MoreBadges int
	Changes    []report.Transition // newest first
	Omitted    bool                // All that opening it shows is left out.
}

type pageCheck struct {
	Label, Text string
	State       state
	Began       time.Time // zero if history does not say
	Details     []string
	Measures    []report.Measure
	Steps       []pageStep
	isAlarm     bool
}

// A pageStep is a next command, and the words before it.
type pageStep struct{ Lead, Command string }

func newPageTarget(v View, result report.Result, outages outages) pageTarget {
	t := pageTarget{
		Name: result.Target, Address: Address(result), Tags: result.Tags,
		State: targetState(v, result), Verdict: verdictWord(result),
	}
	switch {
	case t.State == stateChecking:
		t.Verdict = "checking"
		result.Error = nil
	case result.LatestDoctor != nil:
		t.Checked, t.Edited = result.LatestDoctor.Time, result.LatestDoctor.Outdated
	case v.Command != "status":
		t.Checked = v.Time
	}

	history := sync.OnceValue(func() []report.Transition { return v.History(result.Target) })
	t.addChecks(v, result, outages, history)
	badges := slices.Concat(t.Findings, t.Declared)
	t.Badges = badges[:min(len(badges), badgesShown)]
	t.MoreBadges = len(badges) - len(t.Badges)

	t.Omitted = t.State != stateFail && v.Live != nil && v.Live.Omits(t.Name)
	if !t.Omitted {
		t.Changes = slices.Clone(history()[max(0, len(history())-changesShown):])
		slices.Reverse(t.Changes)
	}
	return t
}

func targetState(v View, result report.Result) state {
	switch {
	case v.Live != nil && result.LatestDoctor == nil:
		return stateChecking
	case result.Error != nil:
		return stateFail
	case result.Status == report.Warn:
		return stateWarn
	}
	return statePass
}

func (t *pageTarget) addChecks(v View, result report.Result, outages outages, history func() []report.Transition) {
	if err := result.Error; err != nil && err.Code != report.CheckFailed {
		stop := pageCheck{
			Label: string(err.Code) + outages.place(t.Name, err), Text: err.Message,
			State: stateFail, Details: err.Details,
			Steps:   steps(v, cmp.Or(err.Hop, t.Name), &err.Next, nil),
			isAlarm: strings.HasPrefix(string(err.Code), "host_key_"),
		}
		if change := lastChange(history(), "doctor"); strings.HasPrefix(change.Summary, string(err.Code)+":") {
			stop.Began = change.Time
		}
		t.Findings = append(t.Findings, stop)
	}
	for _, check := range result.Checks {
		c := pageCheck{
			Label: check.ID, Text: check.Summary, State: checkState(result, check), Details: check.Details,
			Measures: check.Measures, Steps: steps(v, t.Name, check.Next, check.Or),
		}
		switch {
		case c.State != statePass && c.State != stateSkip:
			if change := lastChange(history(), check.ID); change.To == string(check.Status) {
				c.Began = change.Time
			}
			t.Findings = append(t.Findings, c)
		case check.Declared:
			t.Declared = append(t.Declared, c)
		default:
			t.BuiltIn = append(t.BuiltIn, c)
		}
	}
	order := []state{stateFail, stateWarn, stateWaived}
	slices.SortStableFunc(t.Findings, func(a, b pageCheck) int {
		return slices.Index(order, a.State) - slices.Index(order, b.State)
	})
}

func checkState(result report.Result, check report.Check) state {
	switch {
	case fails(result, check), gravity(check.Status) == gravity(report.Fail):
		return stateFail
	// A record keeps a waiver only as these first words of the summary.
	case check.Status == report.Skip && strings.HasPrefix(check.Summary, "waived through "):
		return stateWaived
	}
	return state(check.Status)
}

// lastChange returns the zero value if the check has never changed.
func lastChange(history []report.Transition, check string) report.Transition {
	for _, change := range slices.Backward(history) {
		if change.Check == check {
			return change
		}
	}
	return report.Transition{}
}

func steps(v View, machine string, next, or *report.Next) (all []pageStep) {
	add := func(lead string, next report.Next) {
		if v.Live != nil {
			v.Live.Adapt(&next)
		}
		all = append(all, pageStep{lead + " " + where(&next, machine), next.Command})
	}
	if next != nil {
		add("Run", *next)
	}
	if or != nil {
		add("Or", *or)
	}
	return all
}

// MeasuresText gives the check's measures on one line.
func (c pageCheck) MeasuresText() string { return strings.Join(each(c.Measures, measureText), " · ") }

// measureText reads the unit from the end of the name: "disk free 12 GiB".
func measureText(m report.Measure) string {
	say := func(unit, value string) string {
		return strings.ReplaceAll(strings.TrimSuffix(m.Name, unit), "_", " ") + " " + value
	}
	switch {
	case strings.HasSuffix(m.Name, "_bytes"):
		return say("_bytes", units.Size(m.Value).String())
	case strings.HasSuffix(m.Name, "_timestamp_seconds"):
		return say("_timestamp_seconds", time.Unix(int64(m.Value), 0).Format(time.DateOnly))
	case strings.HasSuffix(m.Name, "_seconds"):
		return say("_seconds", units.About(time.Duration(m.Value*float64(time.Second))))
	case strings.HasSuffix(m.Name, "_ratio"):
		return say("_ratio", fmt.Sprintf("%.0f%%", 100*m.Value))
	}
	return say("", strconv.FormatFloat(m.Value, 'f', -1, 64))
}
