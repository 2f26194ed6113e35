// Package fault builds the errors and next commands that users see.
package fault

import (
	"errors"
	"fmt"

	"github.com/spark-remote/spark-remote/report"
)

// New makes an error. Asking for next here is what keeps any error from
// lacking one. Retriable and NeedsHuman start from what is usual for the code.
func New(code report.Code, next report.Next, format string, args ...any) *report.Error {
	err := &report.Error{Code: code, Message: fmt.Sprintf(format, args...), Next: next}
	switch code {
	case report.DNSFailed, report.ConnectionRefused, report.ConnectTimeout, report.NoBanner,
		report.HandshakeTimeout, report.ConnectionClosed, report.ProbeTimeout, report.ProbeIncomplete,
		report.BackendUnavailable, report.Interrupted:
		err.Retriable = true
	case report.Usage, report.TargetUnknown, report.DoctorStale, report.CleanupUnconfirmed:
		// The caller can follow Next alone.
	default:
		err.NeedsHuman = true
	}
	return err
}

// From returns a copy of the report.Error inside err, or nil for nil. Any other
// error comes from this machine's own files or system calls.
func From(err error) *report.Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*report.Error](err); ok {
		clone := *known
		return &clone
	}
	return New(report.StateUnavailable, OnClient("df -h ~"), "%v", err)
}

// Is reports whether err has the code.
func Is(err error, code report.Code) bool {
	known, ok := errors.AsType[*report.Error](err)
	return ok && known.Code == code
}
