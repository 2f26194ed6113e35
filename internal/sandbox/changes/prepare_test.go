//go:build unix

package changes

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/tree"
)

// BenchmarkPrepare reports our time over that of cp -a, which should be at most
// 1.5, and the time for each file, which should not grow with their number. It
// leaves out secrets by the default rules. The two take turns to go first,
// and the figures are medians.
func BenchmarkPrepare(b *testing.B) {
	rules := tree.NewRules(nil, nil)
	for _, count := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			source, copies, files := b.TempDir(), b.TempDir(), layout{}
			for i := range count {
				files[fmt.Sprintf("package%d/part%d/file%d.go", i/500, i/25, i)] = strings.Repeat("text\n", 50+i*7%1500)
			}
			files.write(b, source)
			dest := filepath.Join(copies, "copy")
			ways := []func() error{
				func() error { return exec.Command("cp", "-a", source, dest).Run() },
				func() error {
					_, err := Prepare(b.Context(), source, dest, Selection{LeaveOut: rules.IsSecret, HoldsSecret: rules.Below(source, copies).HoldsSecret, MaxBytes: 1 << 40})
					return err
				},
			}
			var wall, processor [2][]time.Duration
			for round := 0; b.Loop(); round++ {
				for _, way := range []int{round % 2, 1 - round%2} {
					start, used := time.Now(), processorTime()
					must(b, ways[way]())
					wall[way], processor[way] = append(wall[way], time.Since(start)), append(processor[way], processorTime()-used)
					must(b, RemoveAll(dest))
				}
			}
			median := func(times []time.Duration) float64 { return slices.Sorted(slices.Values(times))[b.N/2].Seconds() }
			b.ReportMetric(median(wall[1])/median(wall[0]), "x-cp")
			b.ReportMetric(median(processor[1])/median(processor[0]), "x-cp-cpu")
			b.ReportMetric(1e6*median(processor[1])/float64(count), "cpu-µs/file")
			b.ReportMetric(1e6*median(wall[1])/float64(count), "µs/file")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// processorTime counts this process and its finished children.
func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
