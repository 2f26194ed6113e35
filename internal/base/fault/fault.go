// Package fault builds the errors and next commands that users see.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spark-remote/spark-remote/report"
)

// New makes an error. Asking for next here is what keeps any error from
// lacking one. Retriable and NeedsHuman start from what is usual for the code.
// An argument of %w becomes the Cause.
func New(code report.Code, next report.Next, format string, args ...any) *report.Error {
	formatted := fmt.Errorf(format, args...)
	err := &report.Error{Code: code, Message: formatted.Error(), Next: next, Cause: errors.Unwrap(formatted)}
	switch code {
	case report.DNSFailed, report.ConnectionRefused, report.ConnectTimeout, report.NoBanner,
		report.HandshakeTimeout, report.ConnectionClosed, report.ProbeTimeout, report.ProbeIncomplete,
		report.ProxyFailed, report.BackendUnavailable, report.DeployLocked, report.Interrupted:
		err.Retriable = true
	case report.Usage, report.TargetUnknown, report.DoctorStale, report.NoFindings, report.CleanupUnconfirmed:
		// The caller can follow Next alone.
	default:
		err.NeedsHuman = true
	}
	return err
}

// From returns a copy of the report.Error inside err, or nil for nil. Any other
// error is described as well as its type allows, and kept as the Cause.
func From(err error) *report.Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*report.Error](err); ok {
		clone := *known
		return &clone
	}
	if errors.Is(err, context.Canceled) {
		return New(report.Interrupted, Ours("list"), "interrupted: %w", err)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return New(report.StateUnavailable, InspectFile(failed.Path, err), "%w", err)
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return New(report.StateUnavailable, InspectFile(failed.New, err), "%w", err)
	}
	return New(report.Unexpected, Ours("version"), "an unexpected error, which is worth reporting: %w", err)
}

// Is reports whether err has the code.
func Is(err error, code report.Code) bool {
	known, ok := errors.AsType[*report.Error](err)
	return ok && known.Code == code
}
