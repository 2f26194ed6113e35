//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

// floods are the worst that a command can print: each %d is a number of bytes.
var floods = map[string]string{
	"lines":    "yes | head -c %d",
	"one-line": `head -c %d /dev/zero | tr '\0' a`,
	"random":   "head -c %d /dev/urandom",
	// These two never reach the cap on output, since nothing of them is kept.
	"controls": "head -c %d /dev/zero",
	"open-key": "echo -----BEGIN PRIVATE KEY-----; yes QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVphYmNkZWZnaGlqa2xtbm9wcXJzdHV2 | head -c %d",
	// JSON doubles each of these.
	"quotes": `yes '"\"\"\"\' | head -c %d`,
}

// peakMB floods both streams, and returns the most memory that the client was
// seen to have had. Its rusage would count this process too, from before the exec.
func peakMB(p rig.Project, flood string, size int) float64 {
	script := fmt.Sprintf("flood() { %s; }; flood >&2 & flood; wait", fmt.Sprintf(flood, size))
	command := p.Command(p.Scripted(script, "--json")...)
	stdout, _ := command.StdoutPipe()
	p.Must(command.Start())
	// The report is built before any of it is written, and more of it than a pipe holds keeps the client there.
	reported := make(chan struct{})
	go func() {
		stdout.Read(make([]byte, 1))
		close(reported)
	}()
	var kiB float64
	for more := true; more; {
		select {
		case <-reported:
			more = false
		case <-time.After(5 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			fmt.Sscan(rest, &kiB)
		}
	}
	io.Copy(io.Discard, stdout)
	p.Must(command.Wait())
	return kiB * 1024 / 1e6
}

func TestRunStaysUnder64MBWhateverIsPrinted(t *testing.T) {
	p := rig.NewProject(t)
	for name, flood := range floods {
		if peak := peakMB(p, flood, 40e6); peak == 0 || peak > 64 {
			t.Errorf("%s: %.0f MB", name, peak)
		}
	}
}

// BenchmarkRunFlood reports the client's peak memory while each stream carries 1 GB.
func BenchmarkRunFlood(b *testing.B) {
	for name, flood := range floods {
		b.Run(name, func(b *testing.B) {
			p, peak := rig.LocalProject(b), 0.0
			for b.Loop() {
				peak = max(peak, peakMB(p, flood, 1e9))
			}
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

// BenchmarkRedactFlood reports the peak memory of redact while 1 GB passes through it.
func BenchmarkRedactFlood(b *testing.B) {
	for name, flood := range floods {
		b.Run(name, func(b *testing.B) {
			var peak int64
			for b.Loop() {
				source := exec.Command("sh", "-c", fmt.Sprintf(flood, int(1e9)))
				filter := clitest.Running{Cmd: clitest.New(b).Command("redact")}
				filter.Stdin, _ = source.StdoutPipe()
				if err := errors.Join(source.Start(), filter.Start()); err != nil {
					b.Fatal(err)
				}
				peak = max(peak, filter.PeakMemory())
				if err := errors.Join(filter.Wait(), source.Wait()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}
