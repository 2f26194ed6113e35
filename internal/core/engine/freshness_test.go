package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func TestStalenessSaysWhich(t *testing.T) {
	now := time.Now()
	current := record.Receipt{Definition: "d", Manifest: "m", Probes: "p", Identity: "i"}
	for want, alter := range map[string]func(*record.Receipt){
		"":           func(r *record.Receipt) { r.Time = now.Add(-15 * time.Minute) },
		"16m old":    func(r *record.Receipt) { r.Time = now.Add(-16 * time.Minute) },
		"future":     func(r *record.Receipt) { r.Time = now.Add(time.Second) },
		"failed":     func(r *record.Receipt) { r.Passed = false },
		"definition": func(r *record.Receipt) { r.Definition = "" },
		"manifest":   func(r *record.Receipt) { r.Manifest = "" },
		"probes":     func(r *record.Receipt) { r.Probes = "" },
		"identity":   func(r *record.Receipt) { r.Identity = "" },
	} {
		last := current
		last.Time, last.Passed = now, true
		alter(&last)
		if got := staleness(&last, current, 15*time.Minute, now); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if staleness(nil, current, time.Hour, now) == "" {
		t.Error("no receipt counted as fresh")
	}
}

func TestAReceiptIsBoundToTheProbesAndTheJumpHosts(t *testing.T) {
	receiptVia := func(bastionHost string) record.Receipt {
		j := &Job{spec: lane.Spec{Target: targets.Target{Name: "db", Jump: "gate"}, Jumps: []targets.Target{{Name: "gate", Host: bastionHost}}}}
		return j.Receipt(nil)
	}
	if receiptVia("eu.example.com").Definition == receiptVia("us.example.com").Definition {
		t.Error("the receipt does not depend on the jump host")
	}
	var hashes []string
	for _, probe := range probes.All() {
		hashes = append(hashes, probe.SHA256())
	}
	if receiptVia("eu.example.com").Probes != state.Digest(hashes) {
		t.Error("the receipt does not depend on every probe's hash")
	}
}

func TestEachKindOfChangeTakesOnlyTheDoctorsThatItMay(t *testing.T) {
	sick := report.Check{ID: "tmp", Status: report.Fail}
	failure := fault.New(report.CheckFailed, fault.Ours("doctor box"), "a check failed")
	privilege := func(status report.Status) report.Check { return report.Check{ID: "privilege", Status: status} }
	for _, test := range []struct {
		name      string
		checks    []report.Check
		freshness Freshness
		want      report.Code
	}{
		{"a deploy to a sick host", []report.Check{privilege(report.Pass), sick}, Freshness{IgnoreDeclaredFailures: true}, report.DoctorStale},
		{"a rollback on a sick host", []report.Check{privilege(report.Pass), sick}, Freshness{IgnoreHealth: true}, ""},
		{"a rollback with too much privilege", []report.Check{privilege(report.Fail)}, Freshness{IgnoreHealth: true}, report.DoctorStale},
		{"a rollback after a doctor that saw nothing", nil, Freshness{IgnoreHealth: true}, report.DoctorStale},
	} {
		t.Run(test.name, func(t *testing.T) {
			w, doctor, change := newWorld(t), passingDoctor(), planning(capability.WriteWorkspace)
			doctor.work = func(j *Job, _ *Session) error {
				j.AddChecks(test.checks...)
				return j.RecordDoctor(failure, nil)
			}
			w.perform(report.ReadOnly, doctor)
			change.plan.Freshness = test.freshness
			w.wantCode(w.perform(report.Mutating, change), test.want)
		})
	}
}
