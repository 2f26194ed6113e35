//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/report"
)

// BenchmarkDiagnosis reports the sizes of MCP replies, and what diff and history cost on large inputs.
func BenchmarkDiagnosis(b *testing.B) {
	b.Run("mcp", replySizes)
	b.Run("diff", diffOfAFleet)
	b.Run("history", fullHistories)
}

func replySizes(b *testing.B) {
	t := newTrack(b)
	for i := range 50 {
		t.Register(fmt.Sprint("box", i), t.account, t.server.Port, t.server.Keys[0], "tags=web")
		file := fmt.Sprint("targets/box", i, ".toml")
		if i > 0 {
			t.Write(file, t.Read(file)+[]string{rig.Check("file", "/no/such/file"), rig.Check("port", 1)}[i%2])
		}
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil)
	session, err := client.Connect(b.Context(), &sdk.CommandTransport{Command: t.Command("mcp")}, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer session.Close()
	for unit, arguments := range map[string]string{"bytes/1-host": `{"targets": ["box0"]}`, "bytes/50-hosts": `{"tag": "web"}`} {
		result, err := session.CallTool(b.Context(), &sdk.CallToolParams{Name: "doctor", Arguments: json.RawMessage(arguments)})
		if err != nil {
			b.Fatal(err)
		}
		text := result.Content[0].(*sdk.TextContent).Text
		b.Logf("%q", text)
		b.ReportMetric(float64(len(text)), unit)
	}
}

func diffOfAFleet(b *testing.B) {
	t := newTrack(b)
	var table strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&table, "Package: package-%d\nStatus: install ok installed\nArchitecture: all\nVersion: 1.%[1]d\nMaintainer: x\nDescription: x\n\n", i)
	}
	t.server = t.Prepared("mount --bind " + t.LabFile(table.String()) + " /var/lib/dpkg/status")
	fleet, _ := t.fleet(100)
	laps := fleet.race(3, fleet.ours("diff --all"), fleet.ours("doctor --all"))
	b.ReportMetric(laps[0].clock/laps[1].clock, "x-doctor")
	reportPeak(b, fleet.User, "MB", "diff", "--all")
}

func reportPeak(b *testing.B, user *clitest.User, unit string, args ...string) {
	running := user.Start(args...)
	b.ReportMetric(float64(running.PeakMemory())/(1<<20), unit)
	running.Reply().Exits(0)
}

func fullHistories(b *testing.B) {
	user := clitest.New(b)
	changes := make([]report.Transition, 1000)
	for i := range 300 {
		for n := range changes {
			changes[n] = report.Transition{
				Time: time.Unix(int64(1e9+n*300+i), 0), Check: "disk", From: "pass", To: "fail",
				Summary: fmt.Sprint(n, strings.Repeat(" GiB is free", 20)),
			}
		}
		name := fmt.Sprint("box", i)
		user.Write("targets/"+name+".toml", "version = 1\nhost = 'box.example.com'\nuser = 'me'\n")
		if err := history.Add(state.Home{Dir: user.Home}, name, changes...); err != nil {
			b.Fatal(err)
		}
	}
	reportPeak(b, user, "MB/text", "history")
	reportPeak(b, user, "MB/json", "history", "--json")
}
