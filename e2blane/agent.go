package e2blane

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/report"
)

const (
	agentPort = "49983"
	maxFrame  = 4 << 20
	lastFrame = 2 // a flag
)

// An agent is envd, inside one sandbox. It speaks the Connect protocol, and is never given the API key.
type agent struct {
	client                *provider.Client
	url, sandboxID, token string
}

type process struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args"`
	Envs map[string]string `json:"envs,omitempty"`
}

type startRequest struct {
	Process process `json:"process"`
	Stdin   bool    `json:"stdin"`
}

type inputRequest struct {
	Process struct {
		PID uint32 `json:"pid"`
	} `json:"process"`
	Input *input `json:"input,omitempty"`
}

type input struct {
	Stdin []byte `json:"stdin"`
}

// A frame is one message of a process's stream. Only the last can have an Error.
type frame struct {
	Event struct {
		Start *struct{ PID uint32 }
		Data  struct{ Stdout, Stderr []byte }
		End   *struct {
			ExitCode int
			Exited   bool
		}
	}
	Error struct{ Code, Message string }
}

func (a *agent) request(ctx context.Context, method, contentType string, body []byte) (*http.Request, error) {
	address := a.url + "/process.Process/" + method
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Connect-Protocol-Version", "1")
	request.Header.Set("E2b-Sandbox-Id", a.sandboxID)
	request.Header.Set("E2b-Sandbox-Port", agentPort)
	request.Header.Set("X-Access-Token", a.token)
	return request, nil
}

// exec runs a process to its end. It returns cloud.ErrPastLimit if that does not come within the limit.
func (a *agent) exec(ctx context.Context, p cloud.Process, streams lane.Streams) (lane.Exit, error) {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(p.Limit, func() { stop(cloud.ErrPastLimit) }).Stop()
	exit, err := a.stream(running, p, streams, stop)
	if err != nil && ctx.Err() == nil && running.Err() != nil {
		err = context.Cause(running)
	}
	return exit, err
}

func (a *agent) stream(
	ctx context.Context, p cloud.Process, streams lane.Streams, stop func(error),
) (lane.Exit, error) {
	step := p.Step
	asked := process{Cmd: p.Argv[0], Args: p.Argv[1:], Envs: p.Env}
	message, _ := json.Marshal(startRequest{asked, streams.Stdin != nil})
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := a.request(ctx, "Start", "application/connect+json", body)
	if err != nil {
		return lane.Exit{}, a.client.Lost(ctx, step, err)
	}
	request.Header.Set("Connect-Timeout-Ms", strconv.FormatInt(p.Limit.Milliseconds(), 10))
	request.Header.Set("Keepalive-Ping-Interval", "30")
	response, err := a.client.Open(request, step)
	if err != nil {
		return lane.Exit{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reply, err := a.client.Read(response, step)
		return lane.Exit{}, cmp.Or(err, error(a.client.Unexpected(reply, step, messageOf(reply))))
	}
	for isFed := streams.Stdin == nil; ; {
		f, isLast, err := readFrame(response.Body)
		switch event := f.Event; {
		case err != nil && ctx.Err() != nil:
			return lane.Exit{}, a.client.Lost(ctx, step, err)
		case err != nil:
			return lane.Exit{}, a.unknown(step, err.Error())
		case isLast && f.Error.Code == "deadline_exceeded":
			return lane.Exit{}, cloud.ErrPastLimit
		case isLast:
			return lane.Exit{}, a.unknown(step, cmp.Or(f.Error.Message, "it gave no reason"))
		case event.Start != nil && !isFed:
			isFed = true
			go a.feed(ctx, event.Start.PID, streams.Stdin, stop)
		case event.End != nil && event.End.Exited && 0 <= event.End.ExitCode && event.End.ExitCode <= 255:
			return lane.Exit{Code: event.End.ExitCode}, nil
		case event.End != nil:
			return lane.Exit{Code: cloud.ExitKilled}, nil
		case len(event.Data.Stdout) > 0:
			streams.Stdout.Write(event.Data.Stdout)
		case len(event.Data.Stderr) > 0:
			streams.Stderr.Write(event.Data.Stderr)
		}
	}
}

func (a *agent) unknown(step, why string) *report.Error {
	return a.client.Unavailable(
		"the outcome is unknown: the sandbox's stream ended with no exit status, when trying to %s (%s)",
		step, a.client.Quote(why))
}

func readFrame(stream io.Reader) (f frame, isLast bool, err error) {
	var head [5]byte
	if _, err := io.ReadFull(stream, head[:]); err != nil {
		return f, false, errors.New("it was cut short")
	}
	size := binary.BigEndian.Uint32(head[1:])
	if size > maxFrame {
		return f, false, errors.New("a frame is too long")
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(stream, message); err != nil {
		return f, false, errors.New("it was cut short")
	}
	if json.Unmarshal(message, &f) != nil {
		return f, false, errors.New("a frame is not understood")
	}
	return f, head[0]&lastFrame != 0, nil
}

// feed passes stdin on, and then its end. If a piece is lost, it stops the run.
func (a *agent) feed(ctx context.Context, pid uint32, stdin io.Reader, stop func(error)) {
	buffer := make([]byte, cloud.InputChunk)
	for {
		n, readErr := stdin.Read(buffer)
		var err error
		if n > 0 {
			err = a.send(ctx, "SendInput", pid, &input{buffer[:n]})
		}
		if err == nil && readErr != nil {
			err = a.send(ctx, "CloseStdin", pid, nil)
		}
		// envd also refuses input once the process has ended, whose status is then on its way.
		if err != nil && provider.Sleep(ctx, 5*time.Second) && !errors.Is(err, errStdinClosed) {
			stop(err)
		}
		if err != nil || readErr != nil {
			return
		}
	}
}

var errStdinClosed = errors.New("the process takes no more input")

func (a *agent) send(ctx context.Context, method string, pid uint32, piece *input) error {
	const step = "pass stdin on"
	message := inputRequest{Input: piece}
	message.Process.PID = pid
	body, _ := json.Marshal(message)
	request, err := a.request(ctx, method, "application/json", body)
	if err != nil {
		return err
	}
	reply, err := a.client.Send(request, step)
	if err != nil || reply.Status == http.StatusOK {
		return err
	}
	// envd's own codes are words, and those of the proxy before it are numbers.
	var refusal struct{ Code string }
	if json.Unmarshal(reply.Body, &refusal); refusal.Code == "not_found" || refusal.Code == "internal" {
		return errStdinClosed
	}
	return a.client.Unexpected(reply, step, messageOf(reply))
}
