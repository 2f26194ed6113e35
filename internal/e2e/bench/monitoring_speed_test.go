//go:build linux

package bench

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

// BenchmarkMonitoring gives the figures of docs/performance.md.
func BenchmarkMonitoring(b *testing.B) {
	b.Run("1000-hosts", func(b *testing.B) { watchThousand(newTrack(b)) })
	b.Run("100-rounds", func(b *testing.B) { watchForLong(newTrack(b)) })
	b.Run("round-trips", func(b *testing.B) { watchFarAway(newTrack(b)) })
}

func watchThousand(t track) {
	fleet, _ := t.fleet(1000)
	port := sshtest.FreePort(t.b)
	watch := rig.Watcher{Running: fleet.Start("watch", "--all", "--listen", fmt.Sprint(port)), T: t.b, Port: port}
	// The servers share our cores, so a page that is asked for during the logins takes many seconds.
	time.Sleep(100 * time.Second)
	rig.Ask("GET", port, "/", "")
	ready := regexp.MustCompile(`(?m)^spark_remote_ready\{.*\} 1$`).FindAllString(watch.Metrics(), -1)
	t.b.ReportMetric(float64(len(ready)), "ready")
	t.b.ReportMetric(watch.Kibibytes("VmHWM")*1024/1e6, "peak-MB")
	watch.Process.Kill()
	watch.Reply()
	fleet.Run(strings.Fields(gentleDoctor)...).Exits(0)
	laps := t.race(11, fleet.ours("status"), fleet.ours("list"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "status-x-list")
}

// watchForLong compares a watch after 120 rounds with one after 20.
func watchForLong(t track) {
	fleet, _ := t.fleet(5)
	measure := func(rounds int) (memory, files, goroutines float64) {
		watch := fleet.Watch(t.b, "--all")
		watch.Rounds(rounds)
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", watch.Process.Pid))
		memory = watch.Kibibytes("VmRSS")
		watch.Process.Signal(syscall.SIGQUIT)
		return memory, float64(len(open)), float64(strings.Count(watch.Reply().Stderr, "\ngoroutine "))
	}
	memory, files, goroutines := measure(20)
	laterMemory, laterFiles, laterGoroutines := measure(120)
	t.b.ReportMetric(laterMemory/memory, "x-memory")
	t.b.ReportMetric(laterFiles/files, "x-files")
	t.b.ReportMetric(laterGoroutines/goroutines, "x-goroutines")
}

func watchFarAway(t track) {
	const roundTrip = 300 * time.Millisecond
	t.Register("near", t.account, t.server.Port, t.server.Keys[0])
	t.Register("far", t.account, sshtest.Delay(t.b, t.server.Port, roundTrip), t.server.Keys[0])
	watch := t.Watch(t.b, "--all", "--every", "5s")
	watch.Rounds(4)
	watch.Stop()
	results := t.Run("status", "--json").Report().Results
	t.b.ReportMetric(float64(results[0].DurationMS-results[1].DurationMS)/float64(roundTrip.Milliseconds()), "round-trips")
}
