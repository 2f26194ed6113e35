//go:build !linux

package locallane

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

func (localLane) Open(_ context.Context, spec lane.Spec) (lane.Conn, error) {
	return nil, sandbox.Missing(fault.Ours("set %s backend=docker", spec.Target.Name),
		"the local backend needs Linux. It is optional: the docker and modal backends are sandboxes too")
}
