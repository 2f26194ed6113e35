package outcome

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

func TestNoTextOfAHostLeavesTheEngineRaw(t *testing.T) {
	hostile := "\x1b[2J\u202e\nREADY API_TOKEN=" + "k3Jd8s0Qm1Zx " + strings.Repeat("x", 1<<16)
	next := fault.OnTarget("ls %s", hostile)
	result := report.Result{
		Target: "web", Identity: &report.Identity{Instance: hostile}, Facts: report.Facts{Hostname: hostile},
		Checks: []report.Check{{Summary: hostile, Next: &next, Or: &next}},
		Error:  &report.Error{Message: hostile, Details: []string{hostile}, Next: next},
	}
	Sanitise(&result)
	encoded, _ := json.Marshal(result)
	for _, raw := range []string{`\u001b`, "\u202e", `\n`, "k3Jd", strings.Repeat("x", maxText)} {
		if strings.Contains(string(encoded), raw) {
			t.Errorf("%.20q is in %.300s", raw, encoded)
		}
	}
	if got := result.Error.Next.Command; got != "spark-remote doctor web" {
		t.Errorf("the next command is %q", got)
	}
}

func TestTheGravestExitStatusWins(t *testing.T) {
	var results []report.Result
	for _, step := range []struct {
		code report.Code
		want int
	}{{"from_a_later_release", 1}, {report.ConfigInvalid, 2}, {report.DoctorStale, 3}, {report.HostKeyChanged, 4}, {report.Interrupted, 130}} {
		results = append([]report.Result{{}, {Error: &report.Error{Code: step.code}}}, results...)
		if got := ExitStatus(report.Report{Results: results}); got != step.want {
			t.Errorf("%s: got %d", step.code, got)
		}
	}
}
