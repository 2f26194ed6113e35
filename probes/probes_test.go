package probes

import (
	"strings"
	"testing"
)

// Ten segments of 1,448 bytes may go unacknowledged, and the loader needs its share.
func TestEveryProbeFitsTheFirstTCPWindow(t *testing.T) {
	for _, probe := range All() {
		if probe.ID() == "declared" {
			continue // It travels beside the doctor, so the two never fit one window.
		}
		size := len(probe.Script()) + strings.Count(probe.Script(), "\n")
		t.Logf("%s: %d bytes", probe.ID(), size)
		if size > 12_500 {
			t.Errorf("%s is %d bytes on the wire", probe.ID(), size)
		}
	}
}
