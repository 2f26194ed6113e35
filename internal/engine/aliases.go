package engine

import "github.com/spark-remote/spark-remote/internal/outcome"

// New code calls package outcome itself.
var (
	NewReport  = outcome.Report
	Failure    = outcome.Failure
	ExitStatus = outcome.ExitStatus
)
