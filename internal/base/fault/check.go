package fault

import (
	"fmt"

	"github.com/spark-remote/spark-remote/report"
)

// Passed is a check that we saw hold, from this side.
func Passed(id, format string, args ...any) report.Check {
	return report.Check{ID: id, Status: report.Pass, Source: report.Client, Summary: fmt.Sprintf(format, args...)}
}

// Warned is a risk that we saw from this side.
func Warned(id string, next report.Next, format string, args ...any) report.Check {
	check := Passed(id, format, args...)
	check.Status, check.Next = report.Warn, &next
	return check
}

// Failed is a failure that we found ourselves.
func Failed(id string, next report.Next, format string, args ...any) report.Check {
	check := Warned(id, next, format, args...)
	check.Status = report.Fail
	return check
}
