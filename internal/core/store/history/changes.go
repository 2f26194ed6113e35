package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/report"
)

const (
	// Doctor is the check of a change in what stops a doctor before its checks.
	Doctor = "doctor"
	// Drift is the check whose changes hold values, and not statuses.
	Drift = "drift"
	// None is the status of a check that is new or gone.
	None = "none"
)

// Known is what the doctors of one target have shown so far. The zero value has seen none.
type Known struct {
	Verdict report.Status `json:"verdict,omitempty"`
	// StoppedBy is the error that kept the latest doctor from its checks, if one did.
	StoppedBy report.Code `json:"stopped_by,omitempty"`
	// Checks outlive a doctor that was stopped, so that an outage is two changes and not one for each check.
	Checks map[string]report.Status `json:"checks,omitempty"`
}

// Update takes in the next doctor, and returns what it changed. A new check that passes is no change.
func (k *Known) Update(result report.Result, at time.Time) []report.Transition {
	var changes []report.Transition
	add := func(check string, from, to report.Status, summary string) {
		changes = append(changes, report.Transition{
			Time:    at.UTC(),
			Check:   check,
			From:    cmp.Or(string(from), None),
			To:      cmp.Or(string(to), None),
			Summary: summary,
		})
	}
	stoppedBy := StoppedBy(result)
	switch {
	case stoppedBy == k.StoppedBy:
	case stoppedBy != "":
		add(Doctor, k.Verdict, result.Status, string(stoppedBy)+": "+result.Error.Message)
	default:
		add(Doctor, k.Verdict, result.Status, "it answers again")
	}
	k.Verdict = result.Status
	k.StoppedBy = stoppedBy
	if stoppedBy != "" {
		return changes
	}

	now := map[string]report.Status{}
	for _, check := range result.Checks {
		if check.ID == Drift || now[check.ID] != "" {
			continue
		}
		now[check.ID] = check.Status
		if was := k.Checks[check.ID]; was != check.Status && (was != "" || isFinding(check.Status)) {
			add(check.ID, was, check.Status, check.Summary)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(k.Checks)) {
		if now[id] == "" {
			add(id, k.Checks[id], "", "it is no longer checked")
		}
	}
	k.Checks = now
	return changes
}

// StoppedBy returns the code of the error that kept a doctor from finishing its checks, or "".
func StoppedBy(result report.Result) report.Code {
	if result.Error == nil || result.Error.Code == report.CheckFailed {
		return ""
	}
	return result.Error.Code
}

func isFinding(status report.Status) bool { return status == report.Fail || status == report.Warn }
