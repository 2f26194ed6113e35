//go:build linux

package bench

import (
	"os"
	"os/exec"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

// BenchmarkHealth gives the figures of docs/performance.md.
func BenchmarkHealth(b *testing.B) {
	b.Run("release", func(b *testing.B) { againstARelease(newTrack(b)) })
	b.Run("crowded-host", func(b *testing.B) { crowdedHost(newTrack(b)) })
}

func againstARelease(t track) {
	release := os.Getenv("SPARK_REMOTE_RELEASE")
	if release == "" {
		t.b.Skip("set SPARK_REMOTE_RELEASE to the program of the last release")
	}
	old := t
	old.User = clitest.New(t.b)
	t.Register("box", t.account, t.server.Port, t.server.Keys[0])
	old.Register("box", t.account, t.server.Port, t.server.Keys[0])
	laps := t.race(101, t.ours("doctor box"), func() *exec.Cmd {
		command := old.Command("doctor", "box")
		command.Path = release
		return command
	})
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-release")
}

// crowdedHost has 500 mounts and 2,000 processes. Every server sees the processes, so the quiet host goes first.
func crowdedHost(t track) {
	crowded := t.Prepared(`for i in $(seq 500); do mkdir /run/m$i; mount -t tmpfs none /run/m$i; done`)
	t.Register("quiet", t.account, t.server.Port, t.server.Keys[0])
	t.Register("crowded", t.account, crowded.Port, crowded.Keys[0])
	quiet := t.race(21, t.ours("doctor quiet"))[0]
	for range 2000 {
		sleeper := exec.Command("sleep", "600")
		if err := sleeper.Start(); err != nil {
			t.b.Fatal(err)
		}
		t.b.Cleanup(func() {
			sleeper.Process.Kill()
			sleeper.Wait()
		})
	}
	laps := t.race(21, t.ours("doctor crowded"), t.ours("doctor quiet"))
	t.b.ReportMetric(laps[0].clock/quiet.clock, "x-quiet")
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-few-mounts")
}
