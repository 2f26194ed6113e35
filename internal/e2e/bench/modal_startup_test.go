//go:build linux

package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

// buildWithoutModal builds the program as if main did not name the Modal lane.
func buildWithoutModal(b *testing.B) string {
	dir := b.TempDir()
	const program = "../../../cmd/spark-remote"
	source, err := os.ReadFile(program + "/main.go")
	if err != nil {
		b.Fatal(err)
	}
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{map[string]string{"main.go": filepath.Join(dir, "main.go")}})
	os.WriteFile(filepath.Join(dir, "main.go"), regexp.MustCompile(`.*modallane.*`).ReplaceAll(source, nil), 0o644)
	os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644)
	path := filepath.Join(dir, "spark-remote")
	build := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", path, ".")
	build.Dir = program
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if said, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, said)
	}
	return path
}

// BenchmarkModalStartUp is what linking Modal's SDK costs commands that never
// use it. The two builds take turns, and each figure is a median.
func BenchmarkModalStartUp(b *testing.B) {
	builds := map[string]string{"with": clitest.Binary(b), "without": buildWithoutModal(b)}
	user := clitest.New(b)
	user.Run("add", "web", "deploy@web.example").Exits(0)
	hook, _ := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": "s", "cwd": b.TempDir(), "tool_name": "Bash", "tool_input": map[string]string{"command": "ls"},
	})
	for _, args := range [][]string{{"show", "web"}, {"gate", "hook"}} {
		b.Run(strings.Join(args, "_"), func(b *testing.B) {
			times := map[string][]time.Duration{}
			for b.Loop() {
				for name, path := range builds {
					command := user.Command(args...)
					command.Path, command.Stdin = path, strings.NewReader(string(hook))
					started := time.Now()
					if err := command.Run(); err != nil {
						b.Fatal(err)
					}
					times["wall-ms-"+name] = append(times["wall-ms-"+name], time.Since(started))
					times["cpu-ms-"+name] = append(times["cpu-ms-"+name], command.ProcessState.UserTime()+command.ProcessState.SystemTime())
				}
			}
			b.ReportMetric(0, "ns/op")
			medians := map[string]float64{}
			for unit, samples := range times {
				slices.Sort(samples)
				medians[unit] = samples[len(samples)/2].Seconds() * 1e3
				b.ReportMetric(medians[unit], unit)
			}
			b.ReportMetric(medians["wall-ms-with"]-medians["wall-ms-without"], "ms-added")
		})
	}
}
