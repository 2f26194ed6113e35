package render

import (
	"fmt"
	"maps"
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
			p.Line("  %-8s  %s  %s", kind, p.paint(bold, difference.Name), describeDifference(difference, d.Since))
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

func describeDifference(d report.Difference, since bool) string {
	var others []string
	for _, other := range d.Others {
		others = append(others, other.Value+" on "+excerpt.List(other.Targets, 6))
	}
	listed := strings.Join(excerpt.Items(others, 4), "; ")
	if since {
		return d.Base + " → " + listed
	}
	return fmt.Sprintf("%s on %s; %s", d.Base, Count(d.BaseCount, "host"), listed)
}

func (p Printer) diffSummary(r report.Report, odd []string) string {
	compared, word := Count(r.Diff.Compared, "host"), "DIFFERENT"
	if r.Diff.Since {
		word = "CHANGED"
	}
	switch {
	case len(odd) > 0:
		return fmt.Sprintf("%s: %s, of %s", p.paint(red, word), excerpt.List(odd, 10), compared)
	case !r.OK:
		return fmt.Sprintf("%s: not all could be compared. No difference was seen in the rest", p.paint(red, "UNKNOWN"))
	case r.Diff.Since:
		return fmt.Sprintf("%s: %s", p.paint(green, "UNCHANGED"), compared)
	case r.Diff.Compared == 1:
		return "Its snapshot is kept. To compare, name more hosts or give --since."
	}
	return fmt.Sprintf("%s: %s", p.paint(green, "SAME"), compared)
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
