package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/targets"
)

func TestStalenessSaysWhich(t *testing.T) {
	now := time.Now()
	current := state.Receipt{Definition: "d", Manifest: "m", Probes: "p", Identity: "i"}
	for want, alter := range map[string]func(*state.Receipt){
		"":           func(r *state.Receipt) { r.Time = now.Add(-15 * time.Minute) },
		"16m old":    func(r *state.Receipt) { r.Time = now.Add(-16 * time.Minute) },
		"future":     func(r *state.Receipt) { r.Time = now.Add(time.Second) },
		"failed":     func(r *state.Receipt) { r.Passed = false },
		"definition": func(r *state.Receipt) { r.Definition = "" },
		"manifest":   func(r *state.Receipt) { r.Manifest = "" },
		"probes":     func(r *state.Receipt) { r.Probes = "" },
		"identity":   func(r *state.Receipt) { r.Identity = "" },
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
	receiptVia := func(bastionHost string) state.Receipt {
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
