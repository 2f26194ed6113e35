package modallane

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
)

// A process is one program to start in the sandbox.
type process struct {
	argv  []string
	env   map[string]string
	limit time.Duration // the worker kills it soon after this, even if we are gone
	// mayLinger says that it may leave children behind, which keep its output open.
	mayLinger bool
	// noInput says that it never reads its input, which then needs no closing.
	noInput bool
}

// exec runs a process to its end. Its error is the SDK's, a sandboxEnded, or
// the cause of ctx's end.
func (c *conn) exec(ctx context.Context, p process, streams lane.Streams) (lane.Exit, error) {
	ctx, cancel := context.WithTimeout(ctx, p.limit)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer fail(nil)
	// The SDK would wait for ever on a dead worker; only the API knows of the death.
	helpers.Go(func() {
		if ended, err := awaitEnd(ctx, c.sandbox); err == nil {
			fail(ended)
		}
	})

	code, err := c.attend(ctx, fail, p, streams)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	// A process that died with its sandbox can look like one that was merely killed.
	if (err != nil || code == cloud.ExitKilled) && !is[sandboxEnded](err) && ctx.Err() == nil {
		if ended, ok := pollEnd(ctx, c.sandbox); ok {
			err = ended
		}
	}
	return lane.Exit{Code: code}, err
}

// attend starts the process, carries its streams and waits for it. When it
// returns, nothing writes to the streams any more.
func (c *conn) attend(ctx context.Context, fail func(error), p process, streams lane.Streams) (int, error) {
	// A second more than our own limit, so that our clock says what a timeout is.
	params := &modal.SandboxExecParams{Env: p.env, Timeout: cloud.WholeSeconds(p.limit) + time.Second}
	running, err := c.sandbox.Exec(ctx, p.argv, params)
	if err != nil {
		return 0, err
	}
	if !p.noInput {
		// The SDK's writes take no context, so this is left to end with the sandbox.
		go func() {
			err := feed(running.Stdin, streams.Stdin)
			// FailedPrecondition says that the process wants no more. Any other
			// error gives way to the exit status, if that comes soon.
			if err != nil && !hasCode(err, codes.FailedPrecondition) {
				time.AfterFunc(c.lane.patience.drain, func() { fail(err) })
			}
		}()
	}

	// Reads take no context either; closing is what ends them.
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	var readers sync.WaitGroup
	var errs [2]error
	for i, stream := range []struct {
		from io.ReadCloser
		to   io.Writer
	}{{running.Stdout, streams.Stdout}, {running.Stderr, streams.Stderr}} {
		context.AfterFunc(reading, func() { stream.from.Close() })
		readers.Go(func() {
			_, errs[i] = io.Copy(stream.to, stream.from)
			if reading.Err() != nil {
				errs[i] = reading.Err() // a stream that is closed before its first read looks complete
			} else if errs[i] != nil {
				fail(errs[i])
			}
		})
	}

	code, err := running.Wait(ctx, nil)
	if err != nil {
		stopReading()
	} else if p.mayLinger {
		defer time.AfterFunc(c.lane.patience.drain, stopReading).Stop()
	}
	readers.Wait()
	switch {
	case err != nil, errs == [2]error{}:
		return code, err
	case ctx.Err() != nil:
		return code, ctx.Err()
	}
	fmt.Fprintf(streams.Stderr, "\n[output cut: it was still open %v after the command ended]\n", c.lane.patience.drain)
	return code, nil
}

// feed passes on the end of the input only after all of it, so that a process
// can't take a part for the whole.
func feed(to io.WriteCloser, from io.Reader) error {
	if from != nil {
		if _, err := io.CopyBuffer(to, from, make([]byte, cloud.InputChunk)); err != nil {
			return err
		}
	}
	return to.Close()
}

func hasCode(err error, want codes.Code) bool {
	if err == nil {
		return false
	}
	code, _ := statusOf(err)
	return code == want
}
