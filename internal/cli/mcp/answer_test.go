package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// saying is the result of a host that has put its text wherever it can.
func saying(name, text string) report.Result {
	next := report.Next{Command: text, On: report.Target}
	return report.Result{
		Target: name, Backend: "ssh", Status: report.Fail, Facts: report.Facts{OS: text, Hostname: text},
		Checks: slices.Repeat([]report.Check{{ID: "disk", Status: report.Fail, Summary: text, Next: &next}, {ID: "tmp", Status: report.Pass, Summary: text}}, 7),
		Error:  &report.Error{Code: report.CheckFailed, Message: text, Details: slices.Repeat([]string{text}, 40), Next: next, NeedsHuman: true},
	}
}

func textOf(t rapid.TB, results ...report.Result) []string {
	result, err := resultOf(outcome.Report("doctor", report.ReadOnly, results...))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(result.Content[0].(*sdk.TextContent).Text, "\n")
}

func TestAHostCannotCloseOrForgeTheFence(t *testing.T) {
	earlier := textOf(t, saying("box", ""))
	pieces := rapid.SampledFrom(append([]string{"\n", "\r", "\u2028", `"`, `\`, "}", "<", ">", "\xff", "doctor: ok."}, earlier[1], earlier[3]))
	testenv.Property(t, func(t *rapid.T) {
		lines := textOf(t, saying("box", strings.Join(rapid.SliceOf(pieces).Draw(t, "said"), "")))
		if len(lines) != 4 || lines[0] != earlier[0] || lines[1] == earlier[1] || lines[3] != "</"+lines[1][1:] {
			t.Fatalf("the frame has changed, or its name is not new: %q", lines)
		}
		if strings.ContainsAny(lines[2], "<>\r\u2028") || !json.Valid([]byte(lines[2])) {
			t.Fatalf("loose text: %s", lines[2])
		}
	})
}

func TestAnAnswerIsBoundedAndKeepsEveryVerdict(t *testing.T) {
	// JSON makes six bytes of each of these.
	for _, text := range []string{strings.Repeat("x", 2000), strings.Repeat("<", 2000), strings.Repeat("<", briefText)} {
		for _, count := range []int{1, 8, maxTargets} {
			var results []report.Result
			for i := range count {
				results = append(results, saying(fmt.Sprintf("%063d", i), text))
			}
			encoded := textOf(t, results...)[2]
			var got answer
			if err := json.Unmarshal([]byte(encoded), &got); err != nil || len(encoded) > maxAnswer || len(got.Results) != count || got.OK || got.Untrusted == "" {
				t.Fatalf("%d targets: %d bytes, %d results, %v", count, len(encoded), len(got.Results), err)
			}
			last := got.Results[count-1]
			if last.Status != report.Fail || last.Error.Code != report.CheckFailed || last.Error.Next.Command == "" || got.Abridged != (len(last.Checks) < 14) {
				t.Errorf("%d targets: abridged %t, %+v", count, got.Abridged, last)
			}
			if len(results[0].Checks) != 14 || results[0].Error.Message != text {
				t.Error("the caller's report was changed")
			}
		}
	}
}
