package judge

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// claimed marks a check as resting on the target's word.
func claimed(check report.Check) report.Check {
	check.Source = report.Target
	return check
}

func passed(id, format string, args ...any) report.Check {
	return claimed(fault.Passed(id, format, args...))
}

func warned(id string, next report.Next, format string, args ...any) report.Check {
	return claimed(fault.Warned(id, next, format, args...))
}

func failed(id string, next report.Next, format string, args ...any) report.Check {
	check := warned(id, next, format, args...)
	check.Status = report.Fail
	return check
}

func rerun(e evidence.Evidence) report.Next { return fault.Ours("doctor %s", e.Target.Name) }

// showVitals needs no shell and no tool on the target.
func showVitals(e evidence.Evidence) report.Next {
	return fault.Ours("probe run vitals %s", e.Target.Name)
}

// A symptom is one of the things that a check can find at once.
type symptom struct {
	status report.Status
	says   string
	next   report.Next
}

// diagnose makes one finding of several symptoms. The gravest come first, and the first gives the next command.
func (x exam) diagnose(symptoms []symptom, details ...string) report.Check {
	var failures, warnings []symptom
	for _, s := range symptoms {
		if s.status == report.Fail {
			failures = append(failures, s)
		} else {
			warnings = append(warnings, s)
		}
	}
	symptoms = append(failures, warnings...)
	var says []string
	for _, s := range symptoms {
		says = append(says, s.says)
	}
	check := x.warn(symptoms[0].next, "%s", strings.Join(excerpt.Items(says, 5), "; "))
	check.Status, check.Details = symptoms[0].status, excerpt.Items(details, maxDetails)
	return check
}

const maxDetails = 10

// orDeclare offers a second way out: to say in the target's file that the finding is meant.
func orDeclare(check report.Check, e evidence.Evidence, setting string) report.Check {
	check.Or = new(fault.Ours("set %s %s", e.Target.Name, setting))
	return check
}
