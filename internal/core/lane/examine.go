package lane

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/judge"
	"github.com/spark-remote/spark-remote/internal/core/released"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// A start-up file may swallow the first copy of the probe.
	resendAfter = 400 * time.Millisecond
	// How long a probe that was told to stop gets to tidy up and say so.
	abortGrace = 3 * time.Second
	// How long a login that never started the loader gets to show why.
	explainGrace = 500 * time.Millisecond
	// How long the slowest tool of a doctor may take, unless --timeout is raised.
	toolTimeout = 10 * time.Second
	// How long before the target's timeout a probe that asks questions must stop.
	answerTime = 2 * time.Second
)

// An Examination is one run of a probe, whether or not it went well.
type Examination struct {
	evidence.Evidence
	// Begun is false if nothing shows that the probe started.
	Begun bool
	// Untouched is true if it is certain that no byte of the probe ran.
	Untouched bool
}

// Examine runs a probe over conn. It returns an error unless the probe's whole
// answer came back, because an exit status alone proves nothing. If ctx ends, the
// probe is told to stop, and gets a moment to tidy up.
//
// A host may refuse today's script because its authorize line is from an earlier
// release. Then the newest released script that the line allows runs instead.
func Examine(ctx context.Context, conn Conn, spec Spec, probe probes.Probe, input string) (Examination, error) {
	examiner := judge.For(probe.ID())
	if examiner.Input != nil {
		input = examiner.Input(spec.Target, spec.Memory)
	}
	call := probeCall{conn: conn, spec: spec, probe: probe, input: input, examiner: examiner}
	seen, err := call.runNewest(ctx, released.Before)
	if examiner.AsksQuestions && fault.Is(err, report.ProbeHashMismatch) && backend.IsHost(spec.Target.Backend) {
		// A line from before there were declared checks lacks this probe altogether.
		return seen, notAuthorized(spec.Target)
	}
	return seen, err
}

// A probeCall is a probe and its input, ready to run on one connection.
type probeCall struct {
	conn     Conn
	spec     Spec
	probe    probes.Probe
	input    string
	examiner evidence.Examiner
	request  *Request // nil unless the call is from Converse
}

// runNewest runs the newest script that the host allows.
func (c probeCall) runNewest(
	ctx context.Context, earlierScripts func(probes.Probe) []evidence.Script,
) (Examination, error) {
	seen, err := c.run(ctx, evidence.Script{Text: c.probe.Script(), SHA256: c.probe.SHA256()})
	if !fault.Is(err, report.ProbeHashMismatch) || !backend.IsHost(c.spec.Target.Backend) {
		return seen, err
	}
	if c.examiner.ReleasedInput != nil {
		c.input = c.examiner.ReleasedInput(c.spec.Target, c.input)
		if c.input == "" {
			return seen, err
		}
	}
	// Our own command still names only today's hash. So an earlier script can run
	// only where an authorize line replaces that command.
	for _, script := range earlierScripts(c.probe) {
		earlier, earlierErr := c.run(ctx, script)
		if !fault.Is(earlierErr, report.ProbeHashMismatch) {
			return earlier, earlierErr
		}
	}
	return seen, err
}

// seconds is the time limit that the script enforces on the target.
func (c probeCall) seconds(ctx context.Context) int {
	limit := Remaining(ctx) + time.Second
	switch {
	case c.examiner.AsksQuestions:
		// Each question has a time limit of its own. This one only leaves time for the answers to arrive.
		limit = max(Remaining(ctx)/2, Remaining(ctx)-answerTime)
	case c.examiner.Partial:
		limit = min(Remaining(ctx)/2, max(toolTimeout, Remaining(ctx)/3))
	}
	return min(max(int(limit.Seconds()), 1), 86400)
}

func (c probeCall) run(ctx context.Context, script evidence.Script) (Examination, error) {
	out := newTranscript(c.spec.RunID)
	if c.examiner.AsksQuestions || c.request != nil {
		out.expectAnswers()
	}
	trace.Step(ctx, "sending the %s probe, sha256 %s", c.probe.ID(), script.SHA256)
	sent := time.Now()
	end := c.exchange(ctx, payload(script.Text, c.spec.RunID, c.seconds(ctx), c.input), out)
	end.timedOut = TimedOut(ctx)
	end.noise = out.finish()
	// The facts themselves stay out of the trace. Some, such as the machine id, are confidential.
	trace.Step(ctx, "the %s probe gave %d facts; started: %t, end: %q, %s",
		c.probe.ID(), len(out.facts), closed(out.begun), out.reason, end.status())
	for line := range strings.Lines(end.noise.Text) {
		trace.Step(ctx, "the target printed: %s", line)
	}

	result := Examination{
		Evidence: evidence.Evidence{
			Target: c.spec.Target, Script: script, Facts: out.facts, Noise: end.noise,
			Sent: sent, Finished: out.reason == "finished", Memory: c.spec.Memory,
		},
		Begun: closed(out.begun),
	}
	result.Untouched = !result.Begun && end.err == nil
	usable := result.Finished || (c.examiner.Partial && out.reason == "deadline")
	if usable && !out.overflow {
		return result, nil
	}
	return result, end.explain(c.spec.Target, c.probe, out)
}

// exchange sends the loader its input, and waits until the probe has ended or was stopped.
func (c probeCall) exchange(ctx context.Context, input []byte, out *transcript) ending {
	stdin, feed := io.Pipe()
	defer stdin.Close()
	running, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	// The cause lets the lane tell a timeout from an interrupt.
	stop := func() { cancel(context.Cause(ctx)) }
	defer stop()
	var sending sync.WaitGroup
	sending.Go(func() {
		send(running, feed, input, out)
		if c.request != nil && c.request.Talk != nil && closed(out.begun) {
			c.request.Talk(running, Dialogue{feed, out})
		}
	})

	streams := Streams{Stdin: stdin, Stdout: &out.stdout, Stderr: &out.stderr}
	if c.examiner.AsksQuestions {
		streams.Grants = []Grant{ChecksGrant(c.input)}
	}
	if c.request != nil {
		streams.Grants = []Grant{c.request.Grant}
	}
	var end ending
	done := make(chan struct{})
	go func() {
		defer close(done)
		end.exit, end.err = c.conn.Probe(running, c.probe, streams)
	}()
	select {
	case <-done:
	case <-out.ended:
		feed.Close()
		// A sandbox needs a moment to wind down. On a host, the exit status would add nothing.
		if !backend.IsHost(c.spec.Target.Backend) {
			waitFor(done, explainGrace)
		}
	case <-ctx.Done():
		end.stopped = true
		end.readyInTime = closed(out.ready)
		feed.Close()
		waitFor(done, explainGrace)
		// The loader's first line may still have been on its way when ctx ended.
		if closed(out.ready) {
			waitFor(done, abortGrace)
		}
	}
	feed.Close()
	stop()
	<-done
	sending.Wait()
	return end
}

func waitFor(signal <-chan struct{}, limit time.Duration) {
	select {
	case <-signal:
	case <-time.After(limit):
	}
}

// send returns once the script has begun. It leaves stdin open, since its end tells the probe to stop.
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
	select {
	case <-out.begun:
	case <-ctx.Done():
	}
}
