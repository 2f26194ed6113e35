// Package mcp serves the engine to an agent, over the Model Context Protocol on
// stdio. A caller names registered targets and catalogue probes; there is no
// way to pass a host or a path, or to add, trust or change a target. A command can
// go only to a sandbox, and only if the server was started for that.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// What an agent in a loop can make a server do.
const (
	callBurst    = 60
	callInterval = time.Second
	callsAtOnce  = 8
)

// Options are what the person who set the server up has decided.
type Options struct {
	// Engine gives the home, the lanes, the scope and read-only. The server sets
	// the caller and the observer, and never prompts.
	Engine engine.Options
	// Workspace, if not empty, adds the tool run for that folder.
	Workspace string
	// Timeout is for each target. 0 is the default.
	Timeout time.Duration
	Version string
	// Amend, if not nil, may change each report before it is sent.
	Amend func(*report.Report)
}

type server struct {
	Options
	rate      *rate.Limiter
	throttled atomic.Bool // the latest call was over the rate
	slots     chan struct{}
}

// Serve answers requests until in ends, out fails or ctx is done. It returns
// only after every call has been cancelled and has cleaned up.
func Serve(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	s := &server{
		Options: options,
		rate:    rate.NewLimiter(rate.Every(callInterval), callBurst),
		slots:   make(chan struct{}, callsAtOnce),
	}
	protocol := sdk.NewServer(&sdk.Implementation{Name: "spark-remote", Version: options.Version}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	all := tools()
	if options.Workspace != "" {
		all = append(all, runTool(options.Workspace))
	}
	for _, t := range all {
		input, err := t.InputSchema.(*jsonschema.Schema).Resolve(nil)
		if err != nil {
			return err
		}
		protocol.AddTool(&t.Tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			began := time.Now()
			r := s.call(ctx, t, input, request)
			if s.Amend != nil {
				s.Amend(&r)
			}
			return resultOf(r, t.Name, wantsDetail(request.Params.Arguments), time.Since(began))
		})
	}
	protocol.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*sdk.ListToolsResult); ok && err == nil {
				list.Tools = listing(all, options.Engine.ReadOnly)
			}
			return result, err
		}
	})
	// The SDK would wait for calls without cancelling them if ctx were its own. It
	// does cancel them when its input ends, so that is how ctx reaches it.
	lines := newLines(in, out)
	defer context.AfterFunc(ctx, func() { lines.Close() })()
	return protocol.Run(context.WithoutCancel(ctx), lines)
}

func (s *server) call(
	ctx context.Context, t tool, input *jsonschema.Resolved, request *sdk.CallToolRequest,
) report.Report {
	options := s.Engine
	options.Caller, options.AskSecret = callerOf(request), nil
	options.ForAgent = true
	if !s.rate.Allow() {
		refusal := fault.New(report.PolicyDenied, fault.OnClient("sleep 10"),
			"too many calls: the rate limit is %d at once, then one every %v", callBurst, callInterval)
		refusal.Retriable, refusal.NeedsHuman = true, false
		r := outcome.Failure(t.Name, t.mode, refusal)
		// One record for a run of refusals, or a flood would fill the disk.
		if !s.throttled.Swap(true) {
			engine.New(options).Note(r, "over the rate limit")
		}
		return r
	}
	s.throttled.Store(false)

	reporter := newProgress(ctx, request)
	defer reporter.close()
	options.Observer = reporter.observer()
	e := engine.New(options)
	r := s.perform(ctx, e, t, input, request.Params.Arguments)
	// The engine has audited each target that it came to.
	if r.Error != nil || t.Name == "targets" || t.Name == "history" {
		e.Note(r, string(request.Params.Arguments))
	}
	return r
}

func (s *server) perform(
	ctx context.Context, e *engine.Engine, t tool, input *jsonschema.Resolved, raw json.RawMessage,
) report.Report {
	given, err := decode(input, raw)
	if err == nil && t.needsTargets && len(given.Targets) == 0 && given.Tag == "" {
		err = errors.New("this call names no target")
	}
	if err != nil {
		return outcome.Failure(t.Name, t.mode, fault.New(report.Usage, fault.Ours("list"),
			"%s takes %s and nothing else; %s", t.Name, t.usage, cut(err.Error(), maxText)))
	}
	given.limit = s.Timeout
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
		return t.run(ctx, e, given)
	case <-ctx.Done():
		return outcome.Failure(t.Name, t.mode, fault.New(report.Interrupted, fault.Ours("list"),
			"cancelled before it began"))
	}
}

// decode validates first, since encoding/json alone would take TARGETS for targets.
func decode(input *jsonschema.Resolved, raw json.RawMessage) (given arguments, err error) {
	if len(raw) == 0 || string(raw) == "null" {
		raw = json.RawMessage("{}")
	}
	var value any
	if err := json.Unmarshal(raw, &value); err != nil {
		return given, err
	}
	// Gemini CLI adds this to every schema that it shows its model, and passes it on.
	if object, isObject := value.(map[string]any); isObject {
		delete(object, "wait_for_previous")
	}
	if err := input.Validate(value); err != nil {
		return given, err
	}
	err = json.Unmarshal(raw, &given)
	return given, err
}

func wantsDetail(raw json.RawMessage) bool {
	var given arguments
	return json.Unmarshal(raw, &given) == nil && given.Detail
}

// callerOf names the client for the audit log. The name is the client's own
// claim, so it is kept short, on one line, and behind our own word.
func callerOf(request *sdk.CallToolRequest) string {
	name := ""
	if client := request.ClientInfo(); client != nil {
		name = strings.Join(strings.FieldsFunc(client.Name, func(r rune) bool {
			return r == ' ' || !unicode.IsPrint(r)
		}), " ")
	}
	if name == "" {
		return "mcp"
	}
	return "mcp:" + cut(name, 100)
}
