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
