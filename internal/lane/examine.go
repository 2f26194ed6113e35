package lane

import (
	"context"
	"io"
	"time"

	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/probes"
)

const (
	// A start-up file may swallow the first copy of the probe.
	resendAfter = 400 * time.Millisecond
	// How long a probe that was told to stop gets to tidy up and say so.
	abortGrace = 3 * time.Second
	// How long a login that never started the loader gets to show why.
	explainGrace = 500 * time.Millisecond
	// How long the slowest tool of a doctor may take.
	toolPatience = 10 * time.Second
)

// An Examination is one run of a probe, whether or not it went well.
type Examination struct {
	evidence.Evidence
	// Begun is false if nothing shows that the probe started.
	Begun bool
	// Untouched is true if it is certain that no byte of the probe ran.
	Untouched bool
}

// Examine runs a probe over conn. It returns an error unless the probe's frame
// came back whole; an exit status alone proves nothing. If ctx ends, the probe
// is told to stop, and gets a moment to tidy up.
func Examine(ctx context.Context, conn Conn, spec Spec, probe probes.Probe, input string) (Examination, error) {
	examiner := probe.Examiner()
	if examiner.Input != nil {
		input = examiner.Input(spec.Target, spec.Memory)
	}
	limit := Remaining(ctx) + time.Second
	if examiner.Partial {
		limit = min(Remaining(ctx)/2, toolPatience)
	}
	script := payload(probe.Script(), spec.RunID, min(max(int(limit.Seconds()), 1), 86400), input)

	out := newTranscript(spec.RunID)
	stdin, feed := io.Pipe()
	running, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := func() { cancel(context.Cause(ctx)) } // so that the lane can tell a timeout
	defer stop()
	defer stdin.Close()
	go send(running, feed, script, out)

	var end ending
	done := make(chan struct{})
	sent := time.Now()
	go func() {
		defer close(done)
		end.exit, end.err = conn.Probe(running, probe, Streams{Stdin: stdin, Stdout: &out.stdout, Stderr: &out.stderr})
	}()
	grace := explainGrace
	select {
	case <-done:
	case <-out.ended:
		if backend.IsHost(spec.Target.Backend) {
			grace = 0 // no sandbox is waiting to be wound up, and the exit status adds nothing
		}
	case <-ctx.Done():
		end.stopped, end.readyInTime = true, closed(out.ready)
		if end.readyInTime {
			grace = abortGrace
		}
	}
	feed.Close()
	timer := time.AfterFunc(grace, stop)
	<-done
	timer.Stop()

	result := Examination{Begun: closed(out.begun)}
	result.Noise = out.finish()
	result.Target, result.Facts, result.Sent, result.Finished = spec.Target, out.facts, sent, out.reason == "finished"
	result.Memory = spec.Memory
	result.Untouched = !result.Begun && end.err == nil
	end.timedOut, end.noise = TimedOut(ctx), result.Noise
	if !out.overflow && (result.Finished || examiner.Partial && out.reason == "deadline") {
		return result, nil
	}
	return result, end.explain(spec.Target, probe, out)
}

// send leaves stdin open, since its end tells the probe to stop.
func send(ctx context.Context, feed io.Writer, script []byte, out *transcript) {
	feed.Write(script)
	select {
	case <-out.ready:
	case <-ctx.Done():
		return
	}
	select {
	case <-time.After(resendAfter):
		feed.Write(script)
	case <-out.begun:
	case <-ctx.Done():
	}
}
