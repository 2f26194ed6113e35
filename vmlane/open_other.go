//go:build !linux

package vmlane

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/lane/sandbox"
)

func (*vmLane) Open(_ context.Context, spec lane.Spec) (lane.Conn, error) {
	return nil, sandbox.Missing(fault.Ours("set %s backend=docker", spec.Target.Name), "the vm backend needs Linux on amd64")
}
