package judge

import (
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

// orDeclare offers a second way out: to say in the target's file that the finding is meant.
func orDeclare(check report.Check, e evidence.Evidence, setting string) report.Check {
	check.Or = new(fault.Ours("set %s %s", e.Target.Name, setting))
	return check
}
