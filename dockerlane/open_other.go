//go:build !unix

package dockerlane

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

func (dockerLane) Open(context.Context, lane.Spec) (lane.Conn, error) {
	return nil, sandbox.Missing(fault.OnClient("wsl --install"),
		"the docker backend needs Linux or macOS; on Windows, run spark-remote inside WSL. "+
			"It is optional: the modal backend is a sandbox too")
}
