package cli

import (
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/report"
)

func TestAFleetsJSONIsWhatTheEncoderWouldWrite(t *testing.T) {
	const odd = "<a> \"results\": [\n"
	r := report.Report{Command: odd, Error: &report.Error{Message: odd}}
	for range 4 {
		var got, want strings.Builder
		indentingEncoder(&want, "").Encode(r)
		if err := writeJSON(&got, &r); err != nil || got.String() != want.String() {
			t.Fatalf("got (%v)\n%s\nwant\n%s", err, &got, &want)
		}
		r.Results = append(r.Results, report.Result{Target: odd, Checks: []report.Check{{ID: "disk"}}})
	}
}
