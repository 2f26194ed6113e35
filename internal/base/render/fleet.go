package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

// A group is the targets that share one kind of finding.
type group struct {
	label   string
	rank    int // lower is graver
	members []finding
}

type finding struct {
	target, text, on string
	next             *report.Next
	details          []string
}

// Ranks of a group.
const (
	rankIdentity = iota
	rankFailure
	rankInterrupted
	rankWarning
	rankDone
)

// PlanLine is one target's share of what a fleet is shown before a mutation.
// The risk is left out when it is the same as the last one printed.
func (p Printer) PlanLine(result report.Result, lastRisk string) {
	if result.Plan.Risk != lastRisk {
		p.Risk(result)
	}
	p.Line("    %s  %s", result.Target, circumstances(result))
}

// Fleet prints failures first, with like findings together, and one summary line.
func (p Printer) Fleet(command string, r report.Report, elapsed time.Duration, again string) {
	ready, warned, stopped := 0, 0, 0
	for _, g := range groups(command, r.Results) {
		p.group(g)
	}
	for _, result := range r.Results {
		if result.Status == report.Warn {
			warned++
		}
		if result.Error == nil {
			ready++
		} else if result.Error.Code == report.Interrupted {
			stopped++
		}
	}
	word := "ready"
	if r.Mode == report.DryRun {
		word = "allowed"
	} else if !givesVerdict(command) {
		word = "done"
	}
	summary := p.paint(green, fmt.Sprintf("%d %s", ready, word))
	if warned > 0 {
		summary += fmt.Sprintf(", %d of them with warnings", warned)
	}
	if failed := len(r.Results) - ready - stopped; failed > 0 {
		summary += ", " + p.paint(red, fmt.Sprintf("%d not", failed))
	}
	if stopped > 0 {
		summary += fmt.Sprintf(", %d interrupted", stopped)
	}
	if summary += " (" + seconds(elapsed) + ")"; !r.OK && again != "" {
		summary += "    " + p.paint(bold, "next:") + " " + again
	}
	p.Line("%s", summary)
}

func groups(command string, results []report.Result) []*group {
	var all []*group
	add := func(label string, rank int, member finding) {
		at := slices.IndexFunc(all, func(g *group) bool { return g.label == label && g.rank == rank })
		if at < 0 {
			at, all = len(all), append(all, &group{label: label, rank: rank})
		}
		all[at].members = append(all[at].members, member)
	}
	outages := jumpHostOutages(results)
	for _, result := range results {
		failure := result.Error
		if failure != nil && failure.Code != report.CheckFailed {
			rank := rankFailure
			if strings.HasPrefix(string(failure.Code), "host_key_") {
				rank = rankIdentity
			} else if failure.Code == report.Interrupted {
				rank = rankInterrupted
			}
			machine := cmp.Or(failure.Hop, result.Target)
			label := title(failure.Code) + outages.place(result.Target, failure)
			add(label, rank, finding{result.Target, failure.Message, machine, &failure.Next, nil})
		}
		for _, check := range result.Checks {
			member := finding{result.Target, check.Summary, result.Target, check.Next, check.Details}
			switch {
			case fails(result, check):
				add("FAIL "+check.ID, rankFailure, member)
			case check.Status == report.Warn:
				add("warn "+check.ID, rankWarning, member)
			case command == "cleanup":
				add("ok "+check.ID, rankDone, member)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *group) int { return a.rank - b.rank })
	return all
}

// group names every target that failed, but spells out only a few different texts.
func (p Printer) group(g *group) {
	colour := map[int]string{rankWarning: yellow, rankInterrupted: yellow, rankDone: green}[g.rank]
	p.Line("  %s  %s", p.paint(cmp.Or(colour, red), g.label), p.paint(faint, excerpt.Count(len(g.members), "target")))
	var texts []string
	byText := map[string][]finding{}
	for _, member := range g.members {
		if byText[member.text] == nil {
			texts = append(texts, member.text)
		}
		byText[member.text] = append(byText[member.text], member)
	}
	spelled, others := texts, []string(nil)
	if g.rank != rankIdentity && g.rank != rankDone {
		spelled, others = oneOfEachCause(texts)
	}
	for _, text := range spelled {
		first := byText[text][0]
		p.Line("    %s  %s", p.paint(bold, p.nameList(byText[text], g.rank)), text)
		for _, detail := range first.details {
			p.Line("      %s", detail)
		}
		if first.next != nil && g.rank != rankInterrupted {
			p.Line("      %s", step(*first.next, first.on))
		}
	}
	var rest []finding
	for _, text := range others {
		rest = append(rest, byText[text]...)
	}
	if len(rest) > 0 {
		p.Line("    likewise %s", p.paint(bold, p.nameList(rest, g.rank)))
	}
}

// oneOfEachCause picks the texts to spell out: the first three, and then any that differs in more than its numbers.
func oneOfEachCause(texts []string) (spelled, others []string) {
	const least, most = 3, 12
	causes := map[string]bool{}
	for _, text := range texts {
		cause := strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
		if len(spelled) < least || (!causes[cause] && len(spelled) < most) {
			spelled = append(spelled, text)
		} else {
			others = append(others, text)
		}
		causes[cause] = true
	}
	return spelled, others
}

func (p Printer) nameList(members []finding, rank int) string {
	var names []string
	for _, member := range members {
		names = append(names, member.target)
	}
	if rank > rankFailure || p.Brief {
		return excerpt.List(names, 6)
	}
	return strings.Join(names, ", ")
}
