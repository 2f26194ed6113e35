//go:build linux

package dockerlane

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/dockertest"
	"github.com/spark-remote/spark-remote/internal/lane/lanetest"
	"github.com/spark-remote/spark-remote/targets"
)

func TestLane(t *testing.T) {
	t.Setenv("DOCKER_HOST", dockertest.Start(t).Host)
	for _, runtime := range []string{"runc", gVisor} {
		t.Run(runtime, func(t *testing.T) {
			lanetest.Run(t, New(), lanetest.Env(), targets.Target{Name: "box", Backend: targets.Docker, Image: dockertest.Image, Runtime: runtime})
		})
	}
}
