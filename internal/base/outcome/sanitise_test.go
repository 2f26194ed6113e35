package outcome

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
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

// fill puts text into every string that a value can hold.
func fill(t *testing.T, value reflect.Value, text string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(text)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), text)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(t, value.Index(0), text)
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(t, inner, text)
			}
		}
	case reflect.Map, reflect.Interface, reflect.Array:
		t.Errorf("a report holds a %v, which Sanitise does not walk", value.Type())
	}
}

func TestEveryStringOfAResultIsSanitised(t *testing.T) {
	var original report.Result
	fill(t, reflect.ValueOf(&original).Elem(), "\x1b[2J\u202e API_TOKEN="+"k3Jd8s0Qm1Zx")
	before, _ := json.Marshal(original)
	result := original
	Sanitise(&result)
	encoded, _ := json.Marshal(result)
	for _, raw := range []string{`\u001b`, "\u202e", "k3Jd"} {
		if at := strings.Index(string(encoded), raw); at >= 0 {
			t.Errorf("%q follows %s", raw, encoded[max(at-60, 0):at])
		}
	}
	if after, _ := json.Marshal(original); string(after) != string(before) {
		t.Error("Sanitise changed what another result shares")
	}
}

func TestACommandsOutputKeepsItsLines(t *testing.T) {
	output := strings.Repeat("a line\n", maxText)
	result := report.Result{Run: &report.Run{Stdout: output, Stderr: output, Changes: []report.Change{}}}
	Sanitise(&result)
	if result.Run.Stdout != output || result.Run.Stderr != output || result.Run.Changes == nil {
		t.Errorf("got %.100v", *result.Run)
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
