package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

// BenchmarkMonitoring gives the figures of docs/monitoring.md.
func BenchmarkMonitoring(b *testing.B) {
	b.Run("1000-hosts", func(b *testing.B) { watchThousand(newTrack(b)) })
	b.Run("100-rounds", func(b *testing.B) { watchForLong(newTrack(b)) })
	b.Run("round-trips", func(b *testing.B) { watchFarAway(newTrack(b)) })
}

// kibibytes reads one figure of a process's status.
func (w watcher) kibibytes(name string) (figure float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.Process.Pid))
	_, rest, _ := strings.Cut(string(status), name+":")
	fmt.Sscan(rest, &figure)
	return figure
}

func watchThousand(t track) {
	fleet, _ := t.fleet(1000)
	port := sshtest.FreePort(t.b)
	watch := watcher{fleet.Start("watch", "--all", "--listen", fmt.Sprint(port)), t.b, port}
	// The servers share our cores, so a page that is asked for during the logins takes many seconds.
	time.Sleep(100 * time.Second)
	ask("GET", port, "/", "")
	_, verdicts, _ := strings.Cut(watch.metrics(), "# TYPE spark_remote_ready")
	t.b.ReportMetric(float64(strings.Count(verdicts, "} 1")), "ready")
	t.b.ReportMetric(watch.kibibytes("VmHWM")*1024/1e6, "peak-MB")
	watch.Process.Kill()
	watch.Reply()
	fleet.Run("doctor", "--all").Exits(0)
	laps := t.race(11, fleet.ours("status"), fleet.ours("list"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "status-x-list")
}

// watchForLong compares a watch after 120 rounds with one after 20.
func watchForLong(t track) {
	fleet, _ := t.fleet(5)
	measure := func(rounds int) (memory, files, goroutines float64) {
		watch := fleet.watch(t.b, "--all")
		watch.rounds(rounds)
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", watch.Process.Pid))
		memory = watch.kibibytes("VmRSS")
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
	t.register("near", t.account, t.server.Port, t.server.Keys[0])
	t.register("far", t.account, sshtest.Delay(t.b, t.server.Port, roundTrip), t.server.Keys[0])
	watch := t.watch(t.b, "--all", "--every", "5s")
	watch.rounds(4)
	watch.stop()
	results := t.Run("status", "--json").Report().Results
	t.b.ReportMetric(float64(results[0].DurationMS-results[1].DurationMS)/float64(roundTrip.Milliseconds()), "round-trips")
}
