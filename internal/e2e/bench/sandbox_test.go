//go:build linux

package bench

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// BenchmarkSandbox gives the figures of docs/performance.md. The peers only start
// true; a run is whole, with its gate, audit records, lease and confirmed cleanup.
func BenchmarkSandbox(b *testing.B) {
	against := func(b *testing.B, u *clitest.User, rounds int, peer runner) {
		u.Run("doctor").Exits(0)
		t := track{World: rig.World{User: u}, b: b}
		laps := t.race(rounds, t.ours("run box -- true"), peer)
		b.ReportMetric(laps[0].clock-laps[1].clock, "ms-added")
		b.ReportMetric(laps[0].clock/laps[1].clock, "x-bare")
	}
	b.Run("local", func(b *testing.B) {
		bwrap, u := testenv.Need(b, "bwrap", "bubblewrap"), clitest.New(b)
		u.Run("add", "box", "--backend", "local").Exits(0)
		against(b, u, 101, func() *exec.Cmd {
			return exec.Command(bwrap, strings.Fields("--unshare-all --ro-bind / / --proc /proc --dev /dev true")...)
		})
	})
	for _, runtime := range []string{"runc", "runsc"} {
		b.Run(runtime, func(b *testing.B) {
			daemon := dockertest.Start(b)
			against(b, rig.OnDocker(b, daemon, runtime, nil), 21, func() *exec.Cmd {
				return daemon.Command("run", "--rm", "--network", "none", "--runtime", runtime, dockertest.Image, "true")
			})
		})
	}
}
