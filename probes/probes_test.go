package probes

import (
	"strings"
	"testing"
)

// Ten segments may go unacknowledged, and over IPv6 each holds 1,428 bytes. The loader's command has been
// acknowledged by then. That leaves 380 bytes for SSH's framing and the probe's input.
func TestEveryProbeFitsTheFirstTCPWindow(t *testing.T) {
	for _, probe := range All() {
		if probe.ID() == "declared" {
			continue // It travels beside the doctor, so the two never fit one window.
		}
		size := len(probe.Script()) + strings.Count(probe.Script(), "\n")
		t.Logf("%s: %d bytes", probe.ID(), size)
		if size > 13_900 {
			t.Errorf("%s is %d bytes on the wire", probe.ID(), size)
		}
	}
}
