//go:build !linux

package vmlane

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

func (*vmLane) Open(_ context.Context, spec lane.Spec) (lane.Conn, error) {
	return nil, sandbox.Missing(fault.Ours("set %s backend=docker", spec.Target.Name),
		"the vm backend needs Linux on amd64")
}
