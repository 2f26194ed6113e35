package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

// differencesShown is how many of each kind get a line.
const differencesShown = 6

// Diff prints the differences, then the hosts that could not be read, and one summary line.
func (p Printer) Diff(r report.Report) {
	d := r.Diff
	shown, more := map[string]int{}, maps.Clone(d.LeftOut)
	if more == nil {
		more = map[string]int{}
	}
	for i, difference := range d.Differences {
		kind := difference.Kind
		if shown[kind] < differencesShown {
			shown[kind]++
			p.Line("  %-8s  %s  %s", kind, p.paint(bold, difference.Name), describeDifference(difference, r))
		} else {
			more[kind]++
		}
		isLastOfKind := i+1 == len(d.Differences) || d.Differences[i+1].Kind != kind
		if isLastOfKind && more[kind] > 0 {
			p.Line("  %-8s  %s", kind, excerpt.More(more[kind]))
		}
	}
	var odd []string
	for _, g := range groups("diff", r.Results) {
		if g.label != "FAIL diff" {
			p.group(g)
			continue
		}
		for _, member := range g.members {
			odd = append(odd, member.target)
		}
	}
	p.Line("%s", p.diffSummary(r, odd))
}

// comparedHosts are those that answered, if only in part.
func comparedHosts(results []report.Result) (names []string) {
	for _, result := range results {
		if result.Error == nil || result.Error.Code == report.CheckFailed {
			names = append(names, result.Target)
		}
	}
	return names
}

func describeDifference(d report.Difference, r report.Report) string {
	var others, odd []string
	for _, other := range d.Others {
		others = append(others, other.Value+" on "+excerpt.List(other.Targets, 6))
		odd = append(odd, other.Targets...)
	}
	listed := strings.Join(excerpt.Items(others, 4), "; ")
	if r.Diff.Since {
		return d.Base + " → " + listed
	}
	holders := excerpt.Count(d.BaseCount, "host")
	// In a tie there is no majority, so both sides are named.
	if d.BaseCount == len(d.Others[0].Targets) {
		rest := slices.DeleteFunc(comparedHosts(r.Results), func(name string) bool { return slices.Contains(odd, name) })
		if len(rest) == d.BaseCount {
			holders = excerpt.List(rest, 6)
		}
	}
	return fmt.Sprintf("%s on %s; %s", d.Base, holders, listed)
}

func (p Printer) diffSummary(r report.Report, odd []string) string {
	compared, differs, same := excerpt.Count(r.Diff.Compared, "host"), "DIFFERENT", "SAME"
	comparesNothing := r.Diff.Compared < 2
	if r.Diff.Since {
		differs, same, comparesNothing = "CHANGED", "UNCHANGED", r.Diff.Compared == 0
	}
	if unread := len(r.Results) - r.Diff.Compared; unread > 0 {
		compared += fmt.Sprintf("; %d more could not be compared", unread)
	}
	isWarned := func(result report.Result) bool { return result.Status == report.Warn }
	switch {
	case len(odd) > 0:
		return fmt.Sprintf("%s: %s, of %s", p.paint(red, differs), excerpt.List(odd, 10), compared)
	case comparesNothing && r.OK:
		return "Nothing was compared. Its snapshot is kept; name more hosts, or give --since."
	case comparesNothing:
		return fmt.Sprintf("%s: nothing was compared", p.paint(red, "UNKNOWN"))
	case !r.OK:
		return fmt.Sprintf("%s: not all could be compared. No difference was seen in the rest", p.paint(red, "UNKNOWN"))
	case slices.ContainsFunc(r.Results, isWarned):
		return fmt.Sprintf("%s: %s, in what could be compared; see the warnings", p.paint(yellow, same), compared)
	}
	return fmt.Sprintf("%s: %s", p.paint(green, same), compared)
}

// Logs prints each target's logs. A bar marks each line that a log holds.
func (p Printer) Logs(results []report.Result) {
	for _, result := range results {
		for _, log := range result.Logs {
			p.Line("%s  %s", p.paint(bold, result.Target), log.Source)
			for _, line := range log.Lines {
				p.Line("  | %s", line)
			}
		}
	}
}
