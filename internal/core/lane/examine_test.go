package lane

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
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

// A lockedConn runs the real loader on this machine, with the hashes of an authorize line.
type lockedConn struct {
	Conn
	allowed []string
	starts  *int
}

func (c lockedConn) Probe(ctx context.Context, probe probes.Probe, streams Streams) (Exit, error) {
	*c.starts++
	command := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", loader, "sr"}, c.allowed...)...)
	command.Stdout = streams.Stdout
	stdin, _ := command.StdinPipe()
	go io.Copy(stdin, streams.Stdin)
	command.Run()
	return Exit{Code: command.ProcessState.ExitCode()}, nil
}

func TestALockedKeyRunsTheNewestScriptThatItsLineAllows(t *testing.T) {
	doctor, _ := probes.Lookup("doctor")
	var released []evidence.Script
	for _, release := range []int{2, 1} {
		text := fmt.Sprintf("echo $n BEGIN; echo $n release %d; echo $n END finished\n", release)
		released = append(released, evidence.Script{Text: text, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Release: release})
	}
	for _, test := range []struct {
		name, backend   string
		allowed         []string
		release, starts int
		refused         bool
	}{
		{name: "today's line", backend: "ssh", allowed: []string{doctor.SHA256(), released[0].SHA256}, starts: 1},
		{name: "two releases", backend: "ssh", allowed: []string{released[1].SHA256, released[0].SHA256}, release: 2, starts: 2},
		{name: "the first release", backend: "ssh", allowed: []string{released[1].SHA256}, release: 1, starts: 3},
		{name: "no release", backend: "ssh", allowed: []string{nonce}, starts: 3, refused: true},
		{name: "a sandbox", backend: "local", allowed: []string{released[0].SHA256}, starts: 1, refused: true},
	} {
		starts := 0
		spec := Spec{Target: targets.Target{Backend: test.backend}, RunID: nonce}
		// This input skips the checks that would run sudo.
		call := probeCall{conn: lockedConn{allowed: test.allowed, starts: &starts}, spec: spec, probe: doctor, input: "privilege|||"}
		seen, err := call.runNewest(t.Context(), func(probes.Probe) []evidence.Script { return released })
		if fault.Is(err, report.ProbeHashMismatch) != test.refused || (err != nil) != test.refused {
			t.Errorf("%s: got %v", test.name, err)
		}
		if seen.Script.Release != test.release || starts != test.starts {
			t.Errorf("%s: release %d ran, after %d starts", test.name, seen.Script.Release, starts)
		}
		if said, _ := seen.Facts.Get("release"); test.release > 0 && said != fmt.Sprint(test.release) {
			t.Errorf("%s: the facts are %v", test.name, seen.Facts)
		}
	}
}

// A lateConn is a login whose first line is still on its way when the caller gives up.
type lateConn struct {
	Conn
	interrupt func()
}

func (c lateConn) Probe(ctx context.Context, _ probes.Probe, streams Streams) (Exit, error) {
	c.interrupt()
	io.Copy(io.Discard, streams.Stdin)
	io.WriteString(streams.Stdout, readyLine+"\n"+framed("BEGIN yes"))
	select {
	case <-time.After(2 * explainGrace):
		io.WriteString(streams.Stdout, framed("gone yes")+framed("END aborted"))
	case <-ctx.Done():
	}
	return Exit{}, nil
}

func TestAProbeThatStartsJustAsItIsInterruptedGetsTimeToTidyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		smoke, _ := probes.Lookup("smoke")
		seen, err := Examine(ctx, lateConn{interrupt: cancel}, Spec{RunID: nonce}, smoke, "")
		if gone, _ := seen.Facts.Get("gone"); gone != "yes" || !fault.Is(err, report.Interrupted) {
			t.Errorf("got %v, with the facts %v", err, seen.Facts)
		}
	})
}
