package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/state"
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
