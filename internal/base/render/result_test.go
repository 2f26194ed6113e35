package render

import (
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/report"
)

func TestSummariesAndTheirEvidenceStartInOneColumn(t *testing.T) {
	var out strings.Builder
	Printer{Out: &out}.Checks(report.Result{Checks: []report.Check{
		{ID: "tmp", Status: report.Pass, Summary: "text"},
		{ID: "filesystems", Status: report.Fail, Summary: "text", Details: []string{"text"}},
	}})
	const want = "  ok    tmp          text\n  FAIL  filesystems  text\n                     text\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestADeadJumpHostIsACauseOfItsOwn(t *testing.T) {
	refused := func(target, hop string) report.Result {
		return report.Result{Target: target, Error: &report.Error{Code: report.ConnectionRefused, Hop: hop}}
	}
	var out strings.Builder
	Printer{Out: &out}.Status(report.Report{Results: []report.Result{
		refused("gate", ""), refused("other", ""), refused("behind", "gate"),
	}})
	for _, want := range []string{"CONNECTION REFUSED at gate  2 targets\n    gate, behind", "CONNECTION REFUSED  1 target\n    other"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in\n%s", want, &out)
		}
	}
}

func TestANewErrorIsNoStepFromFailToFail(t *testing.T) {
	var out strings.Builder
	Printer{Out: &out}.Change("web", report.Transition{Check: "doctor", From: "fail", To: "fail", Summary: "it answers again"})
	if !strings.HasSuffix(out.String(), "doctor  still not ready, but now:  it answers again\n") {
		t.Error(out.String())
	}
}
