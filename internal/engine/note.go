package engine

import (
	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/store/audit"
	"github.com/spark-remote/spark-remote/report"
)

// Note audits a call that came to no target: a listing, or one that was turned
// away first. Nothing was changed, so a failure to record it fails nothing.
func (e *Engine) Note(r report.Report, params string) {
	record := audit.Record{Actor: e.actor(), Action: r.Command, Params: params, Decision: capability.Allow, Outcome: string(report.Pass)}
	if r.Error != nil {
		record.Decision, record.Outcome, record.Code = capability.Deny, string(report.Refused), r.Error.Code
	}
	e.log.Append(record)
}
