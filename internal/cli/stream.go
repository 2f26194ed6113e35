package cli

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"syscall"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/report"
)

// A stream remembers its first failed write, so that no printer has to check for one.
type stream struct {
	to  io.Writer
	mu  sync.Mutex // guards err
	err error
}

func (s *stream) Write(data []byte) (int, error) {
	n, err := s.to.Write(data)
	if err != nil {
		s.mu.Lock()
		s.err = cmp.Or(s.err, err)
		s.mu.Unlock()
	}
	return n, err
}

// Unwrap lets terminal.Is see the file.
func (s *stream) Unwrap() io.Writer { return s.to }

func (s *stream) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// checkOutput makes sure that lost output is never a success. It says nothing
// of a reader that has left on purpose, as head does.
func (a *app) checkOutput(command string, stdout, stderr *stream) {
	err := cmp.Or(stdout.failure(), stderr.failure())
	if err == nil {
		return
	}
	readerLeft := errors.Is(err, syscall.EPIPE)
	if !readerLeft {
		next := fault.OnClient("df -h .")
		printerTo(stderr).Error(fault.New(report.StateUnavailable, next, "the output was cut short: %v", err))
	}
	if a.status == 0 {
		a.status = outcome.LostOutputStatus(command)
	}
}
