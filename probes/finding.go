package probes

import (
	"fmt"

	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

func passed(id, format string, args ...any) report.Check {
	return report.Check{ID: id, Status: report.Pass, Source: report.Target, Summary: fmt.Sprintf(format, args...)}
}

func warned(id string, next report.Next, format string, args ...any) report.Check {
	check := passed(id, format, args...)
	check.Status, check.Next = report.Warn, &next
	return check
}

func failed(id string, next report.Next, format string, args ...any) report.Check {
	check := warned(id, next, format, args...)
	check.Status = report.Fail
	return check
}

func rerun(e evidence.Evidence) report.Next { return fault.Ours("doctor %s", e.Target.Name) }
