package render

import (
	"cmp"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/report"
)

func age(latest *report.LatestDoctor) string {
	if latest == nil {
		return ""
	}
	text := ago(latest.Time)
	if latest.Outdated {
		text += ", edited since"
	}
	return text
}

// latestWords is a target's latest doctor, as list and show give it.
func latestWords(latest *report.LatestDoctor) string {
	if latest == nil {
		return "none"
	}
	return string(latest.Status) + " " + age(latest)
}

// Status prints a row for each target with the failures first, and then the findings.
func (p Printer) Status(r report.Report) {
	rows := [][]string{{"NAME", "VERDICT", "DOCTOR"}}
	for _, result := range failuresFirst(r.Results) {
		rows = append(rows, []string{result.Target, verdictWord(result), age(result.LatestDoctor)})
	}
	p.Table(rows)
	p.Line("")
	for _, g := range groups("status", r.Results) {
		p.group(g)
	}
	colour := green
	if !r.OK {
		colour = red
	}
	p.Line("%s", p.paint(colour, headline(r)))
}

// History prints the changes of all the results in the order of time.
func (p Printer) History(results []report.Result) {
	type entry struct {
		target string
		report.Transition
	}
	var entries []entry
	for _, result := range results {
		for _, change := range result.History {
			entries = append(entries, entry{result.Target, change})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.Time.Compare(b.Time) })
	for _, e := range entries {
		p.Change(e.target, e.Transition)
	}
	sound := true
	for _, result := range results {
		if result.Error != nil {
			sound = false
			p.Error(result.Error)
		}
	}
	if len(entries) == 0 && sound {
		p.Line("No change is recorded.")
	}
}

// Change prints one change on one line.
func (p Printer) Change(target string, change report.Transition) {
	colours := map[string]string{"pass": green, "fail": red, "refused": red, "skip": faint, "none": faint}
	colour := cmp.Or(colours[change.To], yellow)
	when := p.paint(faint, change.Time.Local().Format(time.DateTime))
	step := change.From + " → " + change.To
	// Only what stops a doctor has changed, and the summary says to what.
	if change.Check == "doctor" && change.From == change.To {
		step = "still not ready, but now:"
	}
	p.Line("%s  %s  %s  %s  %s", when, p.paint(bold, target), change.Check, p.paint(colour, step), change.Summary)
}
