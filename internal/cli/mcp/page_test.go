package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/report"
)

func TestAListingOfALargeHomeFitsAndSaysWhatItLacks(t *testing.T) {
	results := make([]report.Result, 5000)
	for i := range results {
		results[i] = report.Result{Target: fmt.Sprintf("web%04d", i), Backend: "ssh", Status: report.Pass}
	}
	results[4999].History = []report.Transition{{Check: "disk", From: "pass", To: "fail"}}
	for _, tool := range []string{"targets", "history"} {
		reply, err := resultOf(outcome.Report(tool, report.ReadOnly, results...), tool, false, 0)
		if err != nil {
			t.Fatal(err)
		}
		var got answer
		encoded := reply.StructuredContent.(json.RawMessage)
		if err := json.Unmarshal(encoded, &got); err != nil || len(encoded) > maxAnswer || len(got.Results) == 0 {
			t.Fatalf("%s: %d bytes, %v", tool, len(encoded), err)
		}
		last := got.Results[len(got.Results)-1].Target
		advice := map[string]string{"targets": `"after": "` + last + `"`, "history": `"since"`}[tool]
		text := reply.Content[0].(*sdk.TextContent).Text
		for _, want := range []string{fmt.Sprint(5000-len(got.Results), " targets"), advice} {
			if !strings.Contains(got.LeftOut, want) || !strings.Contains(text, want) {
				t.Errorf("%s does not say %s: %s", tool, want, got.LeftOut)
			}
		}
		if tool == "history" && last != "web4999" {
			t.Error("the one change is lost")
		}
	}
}
