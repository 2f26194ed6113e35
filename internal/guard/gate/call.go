package gate

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

// A Call is one tool call that reached the hook, in terms that belong to no agent.
type Call struct {
	Run string // the agent's session
	// Names are the tool's name, and then any other under which the policy may list it.
	Names []string
	Input []byte // the tool's arguments, as JSON
	// Steps are all that the tool does. A call with none is to an unknown tool, unless it is Idle.
	Steps []Step
	Idle  bool // the tool touches no file and no host
	// OnlyReads says that the tool is another server's or searches the web, and that its name is a reader's.
	// Everyday leaves it to the agent's own prompts, once the Steps that its arguments suggest have passed.
	OnlyReads bool

	// CanAsk says that the agent puts an ask to a person. Otherwise an ask is denied, with a code for gate allow.
	CanAsk bool
	Agent  string // who calls, as shown to that person
	// ID is the agent's own name for this call, and Hook names the hook that it was sent to. Either may be empty.
	ID, Hook string

	ask askOutcome
}

// A Step is one thing that a call does.
type Step struct {
	Kind    StepKind
	Text    string // the command, path or URL
	Dir     string // where a command or a relative path starts
	Pattern string // of the files below the path that the step is about
	Bytes   int64  // written
	Size    int64  // of the file afterwards, if the step gives all of it
}

// A StepKind says what a step does with its text.
type StepKind string

// The kinds of step.
const (
	Shell     StepKind = "shell"
	Read      StepKind = "read"
	List      StepKind = toolList
	Search    StepKind = "search" // it shows lines of the files below the path
	Write     StepKind = "write"  // it edits the file
	Overwrite StepKind = "overwrite"
	Unlink    StepKind = "unlink"
	Remove    StepKind = "remove" // with all that is below it
	Fetch     StepKind = "fetch"
)

// MaxEvent is the size of a hook's longest event, which may hold all of a file.
const MaxEvent = 32 << 20

// ReadObject reads a JSON object of at most MaxEvent bytes, and refuses one that two readers could read differently.
// Its errors never repeat the object's own text.
func ReadObject(text []byte) (map[string]json.RawMessage, error) { return readObject(text, MaxEvent) }

// DecideCall judges all of a call's steps together, so that the call is charged and audited once.
// If the verdict is an ask that the agent can't put to a person, it is a deny, and code is for gate allow.
func (s *Session) DecideCall(ctx context.Context, call Call) (v Verdict, code string) {
	request, err := s.requestFor(&call)
	if err != nil {
		return s.Unreadable(call.Input, err), ""
	}
	v = s.Decide(ctx, request)
	return v, call.ask.code
}

func (s *Session) requestFor(call *Call) (Request, error) {
	if err := CheckRun(call.Run); err != nil {
		return Request{}, err
	}
	isListed := slices.ContainsFunc(call.Names, s.listsTool)
	if call.OnlyReads && (isListed || s.Preset != Everyday || s.tuned(rules.UnknownTool) != "") {
		call.OnlyReads, call.Steps = false, nil
	}
	if len(call.Steps) == 0 {
		request := Request{
			Tool:    toolUnknown,
			Command: call.Names[0] + " " + string(call.Input),
			Run:     call.Run,
			call:    call,
		}
		if call.Idle || call.OnlyReads || isListed {
			request.Tool = toolIdle
		}
		return request, nil
	}
	var requests []Request
	var written int64
	for _, step := range call.Steps {
		request := step.request()
		if err := request.check(); err != nil {
			return Request{}, err
		}
		if len(step.Text) > MaxRequest {
			return Request{}, errors.New("its command or path is over 1 MiB")
		}
		if !filepath.IsAbs(step.Dir) {
			return Request{}, errors.New("the call's folder is not a full path")
		}
		requests = append(requests, request)
		written += step.Bytes
	}
	first := requests[0]
	first.Run = call.Run
	first.Bytes = written
	first.call = call
	first.further = requests[1:]
	if len(first.further) > 0 {
		first.Source = fileName(string(call.Input)) // so that the audit log's hash covers every step
	}
	return first, nil
}

func (g *Gate) listsTool(name string) bool {
	return slices.ContainsFunc(g.policy.Gate.Hook.Tools, func(pattern string) bool {
		return wildcard.Match(pattern, name)
	})
}

func (step Step) request() Request {
	request := Request{Tool: string(step.Kind), dir: step.Dir, pattern: step.Pattern, size: step.Size}
	switch step.Kind {
	case Shell:
		request.Command = step.Text
	case Fetch:
		request.URL = step.Text
	default:
		request.Path = step.Text
	}
	return request
}
