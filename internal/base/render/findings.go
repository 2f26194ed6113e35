package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

// gravity sorts failures before warnings, and those before the rest.
func gravity(status report.Status) int {
	switch status {
	case report.Pass:
		return 3
	case report.Skip:
		return 2
	case report.Warn:
		return 1
	}
	return 0
}

func failuresFirst(results []report.Result) []report.Result {
	gravestFirst := func(a, b report.Result) int { return gravity(a.Status) - gravity(b.Status) }
	return slices.SortedStableFunc(slices.Values(results), gravestFirst)
}

// A Finding is a check that did not pass, or the error that stopped a target.
type Finding struct {
	Status   report.Status
	ID, Text string
	Details  []string
	Next     *report.Next
	Where    string // to run Next
}

// findings are in the order of their gravity.
func findings(result report.Result) []Finding {
	var all []Finding
	if err := result.Error; err != nil && err.Code != report.CheckFailed {
		place := where(&err.Next, cmp.Or(err.Hop, result.Target))
		all = append(all, Finding{report.Fail, string(err.Code), err.Message, err.Details, &err.Next, place})
	}
	for _, check := range result.Checks {
		if fails(result, check) {
			check.Status = report.Fail
		}
		if check.Status == report.Fail || check.Status == report.Warn {
			place := where(check.Next, result.Target)
			all = append(all, Finding{check.Status, check.ID, check.Summary, check.Details, check.Next, place})
		}
	}
	slices.SortStableFunc(all, func(a, b Finding) int { return gravity(a.Status) - gravity(b.Status) })
	return all
}

func where(next *report.Next, target string) string {
	if next != nil && next.On == report.Target {
		return "on " + target
	}
	return "here"
}

// headline is the verdict on a whole report, in one line of our own words.
func headline(r report.Report) string {
	failed, warned := 0, 0
	for _, result := range r.Results {
		if result.Error != nil {
			failed++
		} else if result.Status == report.Warn {
			warned++
		}
	}
	total := excerpt.Count(len(r.Results), "target")
	switch {
	case r.Error != nil:
		return "NOT READY: no target was checked"
	case failed > 0:
		return fmt.Sprintf("NOT READY: %d of %s", failed, total)
	case warned > 0:
		return fmt.Sprintf("READY: %s, %d with warnings", total, warned)
	}
	return "READY: " + total
}

// shownResults stands a top-level error in for the results that it prevented.
func shownResults(r report.Report) []report.Result {
	if r.Error != nil {
		return []report.Result{{Target: "spark-remote", Status: report.Fail, Error: r.Error}}
	}
	return failuresFirst(r.Results)
}

func verdictWord(result report.Result) string {
	switch {
	case result.Error != nil && result.Error.Code == report.NoFindings && result.LatestDoctor == nil:
		return "no doctor yet"
	case result.Error != nil:
		return "NOT READY"
	case result.Status == report.Warn:
		return "ready, with warnings"
	}
	return "ready"
}
