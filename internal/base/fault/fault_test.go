package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/report"
)

func TestAnyErrorIsReportedAsWhatItIsAndKeepsItsCause(t *testing.T) {
	for _, test := range []struct {
		name  string
		cause error
		code  report.Code
		next  string
	}{
		{"a bug", errors.New("the plan names no probe"), report.Unexpected, "spark-remote version"},
		{"a full disk", &fs.PathError{Op: "write", Path: "/no-such-folder/a", Err: syscall.ENOSPC}, report.StateUnavailable, "df -h /"},
		{"no permission", &fs.PathError{Op: "open", Path: "/no-such-folder/a", Err: syscall.EACCES}, report.StateUnavailable, "ls -la /"},
		{"an interrupt", context.Canceled, report.Interrupted, "spark-remote list"},
	} {
		got := From(fmt.Errorf("saving: %w", test.cause))
		if got.Code != test.code || got.Next.Command != test.next || !errors.Is(got, test.cause) {
			t.Errorf("%s: got %+v", test.name, got)
		}
	}
}
