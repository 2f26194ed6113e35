//go:build linux

package locallane

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/lane/lanetest"
	"github.com/spark-remote/spark-remote/internal/testenv"
	"github.com/spark-remote/spark-remote/targets"
)

func TestLane(t *testing.T) {
	testenv.Need(t, "bwrap", "bubblewrap")
	lanetest.Run(t, New(), lanetest.Env(), targets.Target{Name: "box", Backend: targets.Local})
}
