package declared

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/report"
)

// A Waiver shows a check as skipped, through one day.
type Waiver struct {
	Check  string
	Until  string // as 2006-01-02
	Reason string
	Origin Origin `json:"-"`
	// Idle says why the waiver does nothing on this target. It is empty if the target has the check.
	Idle string `json:"-"`
}

// MarkIdle notes that the waiver names none of the checks that a target may waive.
func (w *Waiver) MarkIdle(waivable []string) {
	w.Idle = "it waives nothing, since this target has no such check to waive"
	if meant, _ := nearest.To(w.Check, waivable); meant != "" {
		w.Idle += fmt.Sprintf("; the nearest is %q", meant)
	}
}

// InForce returns the waivers that are not idle.
func InForce(waivers []Waiver) []Waiver {
	return slices.DeleteFunc(slices.Clone(waivers), func(waiver Waiver) bool { return waiver.Idle != "" })
}

// IdleWaivers returns a skipped line for each idle waiver. A profile may rightly waive what one target lacks.
func IdleWaivers(target string, waivers []Waiver) (lines []report.Check) {
	for _, waiver := range waivers {
		if waiver.Idle != "" {
			line := fault.Passed("waiver:"+waiver.Check, "%s: %s", waiver.Origin.In(target), waiver.Idle)
			line.Status = report.Skip
			lines = append(lines, line)
		}
	}
	return lines
}

// ReadWaivers reads the [[waive]] tables of a file. ignorable are those of doctor's own checks that may be waived.
func ReadWaivers(file *tomlfile.File, profile string, ignorable []string) ([]Waiver, error) {
	tables, err := file.Tables("waive")
	if err != nil {
		return nil, err
	}
	var waivers []Waiver
	waived := map[string]bool{}
	for _, table := range tables {
		keys := &reader{file: file, table: table}
		waiver := readWaiver(keys, Origin{profile, table.Line})
		keys.refuseUnknown("waiver")
		_, err := time.Parse(time.DateOnly, waiver.Until)
		keys.require(err == nil, "until", "is %q, but must be a day, written as 2027-03-01", waiver.Until)
		keys.require(slices.Contains(ignorable, waiver.Check) || !slices.Contains(reservedIDs, waiver.Check), "check",
			"is %q, which can never be waived; of doctor's own checks, these can: %s",
			waiver.Check, strings.Join(ignorable, ", "))
		keys.require(!waived[waiver.Check], "check", "is %q, which this file waives twice", waiver.Check)
		if keys.err != nil {
			return nil, keys.err
		}
		if waiver.Check == "" || waiver.Until == "" || strings.TrimSpace(waiver.Reason) == "" {
			return nil, file.ErrorAt(table.Line, "a waiver needs all of check, until and reason")
		}
		waived[waiver.Check] = true
		waivers = append(waivers, waiver)
	}
	return waivers, nil
}

func readWaiver(keys *reader, origin Origin) Waiver {
	return Waiver{Check: keys.text("check"), Until: keys.text("until"), Reason: keys.text("reason"), Origin: origin}
}

// Waive applies waivers to outcomes, in place. A day ends at midnight in now's time zone.
func Waive(outcomes []report.Check, waivers []Waiver, now time.Time) {
	byID := map[string]Waiver{}
	for _, waiver := range InForce(waivers) {
		// Where a declared check has the name of one of doctor's own, the waiver was written for the declared one.
		id := reportedID(waiver.Check)
		if id != waiver.Check && !slices.ContainsFunc(outcomes, func(c report.Check) bool { return c.ID == id }) {
			id = waiver.Check
		}
		byID[id] = waiver
	}
	for i := range outcomes {
		outcome := &outcomes[i]
		waiver, waived := byID[outcome.ID]
		switch {
		case !waived:
		case now.Format(time.DateOnly) <= waiver.Until:
			outcome.Summary = fmt.Sprintf("waived through %s (%s); %s", waiver.Until, waiver.Reason, outcome.Summary)
			outcome.Status = report.Skip
			outcome.Next = nil
			outcome.Or = nil
		case outcome.Status == report.Fail || outcome.Status == report.Warn:
			outcome.Summary += fmt.Sprintf("; its waiver (%s) expired after %s", waiver.Reason, waiver.Until)
		}
	}
}
