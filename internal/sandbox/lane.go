package sandbox

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// Interruption is the error for a ctx that ended while a lane was not running a command.
func Interruption(ctx context.Context, target, doing string) error {
	if lane.TimedOut(ctx) {
		return fault.New(report.BackendUnavailable, fault.Ours("doctor %s --timeout 2m", target),
			"time ran out while %s", doing)
	}
	return fault.New(report.Interrupted, fault.Ours("doctor %s", target), "interrupted while %s", doing)
}

// Traits are the same for both lanes.
func Traits() lane.Traits {
	return lane.Traits{
		Doctor: []string{"isolation"}, Smoke: []string{"smoke", "isolation"}, Sandbox: true,
		Enforced: []string{"filesystem", "network", "secrets", "persistence", "privilege", "inbound", "cost"},
	}
}

// Missing is the error for a backend that a person has to install or repair.
func Missing(next report.Next, format string, args ...any) *report.Error {
	err := fault.New(report.BackendUnavailable, next, format, args...)
	err.Retriable, err.NeedsHuman = false, true
	return err
}
