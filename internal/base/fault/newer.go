package fault

import (
	"errors"

	"github.com/spark-remote/spark-remote/report"
)

// ErrNewer marks a file that a later release wrote. Such a file is never
// rewritten or removed.
var ErrNewer = errors.New("written by a newer spark-remote")

// Newer is the error for such a file.
func Newer(path string, version, newest int) error {
	return newer{New(report.ConfigInvalid, Ours("version"),
		"%s has version %d, but this release reads up to %d; upgrade spark-remote", Tilde(path), version, newest)}
}

type newer struct{ error }

func (n newer) Unwrap() []error { return []error{n.error, ErrNewer} }
