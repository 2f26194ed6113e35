package lane

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// A cannedConn answers every probe with the same output.
type cannedConn struct {
	Conn
	output string
}

func (c cannedConn) Probe(_ context.Context, _ probes.Probe, streams Streams) (Exit, error) {
	_, err := io.WriteString(streams.Stdout, c.output)
	return Exit{}, err
}

func TestAProbeWhoseFactsOverflowedIsIncomplete(t *testing.T) {
	doctor, _ := probes.Lookup("doctor")
	examine := func(facts string) error {
		conn := cannedConn{output: readyLine + "\n" + framed("BEGIN yes") + facts + framed("END finished")}
		_, err := Examine(t.Context(), conn, Spec{RunID: nonce}, doctor, "")
		return err
	}
	if err := examine(framed("uid 1000")); err != nil {
		t.Fatalf("a short answer: %v", err)
	}
	for _, test := range []struct{ name, facts string }{
		{"too many facts", strings.Repeat(framed("group staff"), maxStream)},
		{"one long fact", framed("groups " + strings.Repeat("x", maxFactLine))},
	} {
		if err := examine(test.facts); !fault.Is(err, report.ProbeIncomplete) {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
}
