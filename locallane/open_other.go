//go:build !linux

package locallane

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/report"
)

func (localLane) Open(_ context.Context, spec lane.Spec) (lane.Conn, error) {
	err := fault.New(report.BackendUnavailable, fault.Ours("set %s backend=docker image=alpine:3.21", spec.Target.Name),
		"the local backend needs Linux. It is optional: the docker and modal backends are sandboxes too")
	err.Retriable, err.NeedsHuman = false, true
	return nil, err
}
