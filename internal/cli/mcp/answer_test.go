package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/fault"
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

func replyTo(t rapid.TB, detail bool, results ...report.Result) (lines []string, structured string) {
	result, err := resultOf(outcome.Report("doctor", report.ReadOnly, results...), "doctor", detail, 0)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(result.Content[0].(*sdk.TextContent).Text, "\n"), string(result.StructuredContent.(json.RawMessage))
}

func TestAHostCannotCloseOrForgeTheFence(t *testing.T) {
	earlier, _ := replyTo(t, false, saying("box", ""))
	pieces := rapid.SampledFrom([]string{"\n", "\r", "\u2028", "<", ">", "\xff", "doctor: ok.", earlier[1], earlier[len(earlier)-1]})
	testenv.Property(t, func(t *rapid.T) {
		lines, _ := replyTo(t, rapid.Bool().Draw(t, "detail"), saying("box", strings.Join(rapid.SliceOf(pieces).Draw(t, "said"), "")))
		last := len(lines) - 1
		if lines[0] != earlier[0] || lines[1] == earlier[1] || lines[last] != "</"+lines[1][1:] {
			t.Fatalf("the frame has changed, or its name is not new: %q", lines)
		}
		if inside := strings.Join(lines[2:last], "\n"); strings.Contains(inside, "<") {
			t.Fatalf("a tag could open in: %s", inside)
		}
	})
}

func TestALargeFleetsTextKeepsEveryCause(t *testing.T) {
	causes := []string{"%d GiB is free", "it is read-only", "no inode is left", "df did not answer", "it has %d errors"}
	var results []report.Result
	for i := range 2000 {
		// The rare causes come last.
		cause := causes[max(0, i-1995)]
		results = append(results, saying(fmt.Sprint("web", i), strings.Replace(cause, "%d", fmt.Sprint(i), 1)))
	}
	lines, _ := replyTo(t, false, results...)
	text := strings.Join(lines, "\n")
	for _, cause := range causes {
		if !strings.Contains(text, cause[strings.Index(cause, "%d")+2:]) || len(text) > 3000 {
			t.Fatalf("%q is lost, or the text is long:\n%.3000s", cause, text)
		}
	}
}

func TestAnAgentIsToldToStopOnlyWhereNoToolCanGoOn(t *testing.T) {
	failing := func(id string) report.Result {
		result := report.Result{Target: "box", Backend: "ssh", Checks: []report.Check{{ID: id, Status: report.Fail}}}
		return outcome.Finish(result, outcome.CheckFailure(result, report.Fail))
	}
	stopped := func(code report.Code) report.Result {
		return outcome.Finish(report.Result{Target: "box"}, fault.New(code, fault.Ours("list"), "it failed"))
	}
	for _, test := range []struct {
		name, want string
		results    []report.Result
	}{
		{"a dead service", "call vitals", []report.Result{failing("service:shop")}},
		{"too much privilege", askPerson, []report.Result{failing("privilege")}},
		{"a changed key", askPerson, []report.Result{stopped(report.ConnectTimeout), stopped(report.HostKeyChanged)}},
		{"a stale doctor", "Call doctor", []report.Result{stopped(report.DoctorStale)}},
	} {
		if lines, _ := replyTo(t, false, test.results...); !strings.Contains(lines[0], test.want) {
			t.Errorf("%s: %s", test.name, lines[0])
		}
	}
}

func TestAnAnswerIsBoundedAndKeepsEveryVerdict(t *testing.T) {
	// JSON makes six bytes of each of these.
	for _, text := range []string{strings.Repeat("x", 2000), strings.Repeat("<", 2000), strings.Repeat("<", briefText)} {
		for _, count := range []int{1, 8, maxTargets} {
			var results []report.Result
			for i := range count {
				results = append(results, saying(fmt.Sprintf("%063d", i), text))
			}
			_, encoded := replyTo(t, true, results...)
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

func TestAReplyNamesOnlyWhatPassedOnEveryTarget(t *testing.T) {
	host := func(disk report.Status) report.Result {
		return report.Result{Checks: []report.Check{{ID: "privilege", Status: report.Pass}, {ID: "disk", Status: disk}}}
	}
	r := report.Report{Command: "doctor", Results: []report.Result{host(report.Pass), host(report.Skip)}}
	if got := strings.Join(passedEverywhere(r), " "); got != "privilege" {
		t.Errorf("passed: %s", got)
	}
}
