package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/report"
)

func bothForms(t *testing.T, r report.Report) (text string, structured answer) {
	t.Helper()
	result, err := resultOf(r, r.Command, false, 0)
	if err != nil {
		t.Fatal(err)
	}
	encoded := result.StructuredContent.(json.RawMessage)
	if err := json.Unmarshal(encoded, &structured); err != nil || len(encoded) > maxAnswer {
		t.Fatalf("%d bytes, %v", len(encoded), err)
	}
	return result.Content[0].(*sdk.TextContent).Text, structured
}

func TestAReplyKeepsTheNewestLinesOfEveryLog(t *testing.T) {
	host := report.Result{Target: "box", Status: report.Pass}
	for i := range 32 {
		lines := append(slices.Repeat([]string{strings.Repeat("x", 400)}, 49), fmt.Sprintf("cause %d.", i))
		host.Logs = append(host.Logs, report.Log{Source: fmt.Sprint("unit", i), Lines: lines})
	}
	text, got := bothForms(t, outcome.Report("logs", report.ReadOnly, host))
	if len(got.Results[0].Logs) != 32 || !got.Abridged || len(host.Logs[0].Lines) != 50 {
		t.Fatalf("%d logs, abridged %t", len(got.Results[0].Logs), got.Abridged)
	}
	for i, log := range got.Results[0].Logs {
		if cause := fmt.Sprintf("cause %d.", i); !strings.Contains(text, cause) || !slices.Contains(log.Lines, cause) {
			t.Errorf("%s is lost", cause)
		}
	}
}

func TestALargeDiffIsBoundedAndCountsWhatItLeavesOut(t *testing.T) {
	r := outcome.Report("diff", report.ReadOnly, report.Result{Target: "box", Status: report.Pass})
	others := []report.Variant{{Value: "2", Targets: slices.Repeat([]string{"web-server-01"}, 400)}}
	r.Diff = &report.Diff{Compared: 1000, Differences: append(
		slices.Repeat([]report.Difference{{Kind: "package", Name: "libc", Base: "1", Others: others}}, 100),
		report.Difference{Kind: "file", Name: "/etc/shop.conf", Base: "1", Others: others},
	)}
	_, got := bothForms(t, r)
	kept := got.Diff.Differences
	if !got.Abridged || len(kept)+got.Diff.LeftOut["package"] != 101 || kept[len(kept)-1].Kind != "file" {
		t.Errorf("abridged %t, %d kept, %v left out", got.Abridged, len(kept), got.Diff.LeftOut)
	}
}

func TestTheVitalsOfALargeFleetKeepAHostThatFailed(t *testing.T) {
	vitals := &report.Vitals{Gaps: slices.Repeat([]string{strings.Repeat("x", 100)}, 20)}
	hosts := slices.Repeat([]report.Result{{Target: "web", Status: report.Pass, Vitals: vitals}}, 100)
	hosts[50] = outcome.Finish(report.Result{Target: "db"}, fault.New(report.ConnectTimeout, fault.Ours("list"), "quince"))
	if text, _ := bothForms(t, outcome.Report("vitals", report.ReadOnly, hosts...)); !strings.Contains(text, "quince") {
		t.Error("the cause is lost")
	}
}
