package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

// An Event is one tool call, as an agent sent it to the hook.
type Event struct {
	Agent Agent
	Call  gate.Call
	// Workspace is the folder that the agent was started in. The model has no say in it.
	Workspace string
	// Project is the folder that the agent names to its hooks, if it does. The workspace is the checkout around it.
	Project string
	// OtherRoots are further folders that a person has opened in the agent.
	OtherRoots []string

	top, input fields
	dir        string // where the call starts
	err        error  // the first thing that could not be read
}

// ReadEvent reads a hook's input. named is the agent of --agent, or "". Its errors never repeat the event's own text.
// With an error, the event may still say which agent has sent it.
func ReadEvent(data []byte, named string) (*Event, error) {
	values, err := gate.ReadObject(data)
	if err != nil {
		return nil, err
	}
	e := &Event{}
	e.top = fields{values, &e.err}
	name := named
	// Cursor and Copilot also run the hooks in Claude's settings.
	if named == "" || named == "claude" {
		name = e.detect()
	}
	if e.Agent, err = Named(name); err != nil {
		return nil, err
	}
	started, _ := os.Getwd()
	e.Workspace = gate.Checkout(started)
	e.Call = gate.Call{Agent: name, CanAsk: e.Agent.canAsk, Hook: named}
	e.Agent.read(e)
	return e, e.err
}

func (e *Event) detect() string {
	switch event := e.top.text("hook_event_name"); {
	case event == "BeforeTool":
		return "gemini"
	case event == openCodeEvent:
		return "opencode"
	case event == "preToolUse" && !e.top.has("toolName"), e.top.has("cursor_version"):
		return "cursor"
	case e.top.has("turn_id"):
		return "codex"
	case e.top.has("toolName"), e.top.has("timestamp"):
		return "copilot"
	}
	return "claude"
}

func (e *Event) fail(err error) { e.err = cmp.Or(e.err, err) }

// readUsual reads the keys that most agents share, and returns the tool's name.
func (e *Event) readUsual(eventName string) (tool string) {
	if e.top.text("hook_event_name") != eventName {
		e.fail(errors.New("it is not a " + eventName + " event"))
	}
	e.Call.Run = e.top.required("session_id")
	e.Call.ID = e.top.text("tool_use_id")
	e.dir = e.top.required("cwd")
	return e.readTool("tool_name", "tool_input")
}

func (e *Event) readTool(nameKey, inputKey string) (tool string) {
	tool = e.top.required(nameKey)
	e.Call.Names = []string{tool}
	e.Call.Input = e.top.values[inputKey]
	e.input = e.top.object(inputKey)
	return tool
}

// useProjectFolder takes the workspace from a variable that the agent sets for its hooks.
func (e *Event) useProjectFolder(variable string) {
	if folder := os.Getenv(variable); filepath.IsAbs(folder) {
		e.Project, e.Workspace = folder, gate.Checkout(folder)
	}
}

func (e *Event) add(kind gate.StepKind, text string) *gate.Step {
	e.Call.Steps = append(e.Call.Steps, gate.Step{Kind: kind, Text: text, Dir: e.dir})
	return &e.Call.Steps[len(e.Call.Steps)-1]
}

// shell takes the folder that the call names, or "".
func (e *Event) shell(command, dir string) {
	step := e.add(gate.Shell, command)
	switch {
	case filepath.IsAbs(dir):
		step.Dir = dir
	case strings.HasPrefix(dir, "~"):
		e.fail(errors.New("the call's folder starts with ~"))
	case dir != "":
		step.Dir += "/" + dir // It is not cleaned, since ".." may follow a link.
	}
}

func (e *Event) write(path string, contents ...string) {
	e.add(gate.Write, path).Bytes = int64(len(strings.Join(contents, "")))
}

func (e *Event) overwrite(path, content string) {
	step := e.add(gate.Overwrite, path)
	step.Bytes, step.Size = int64(len(content)), int64(len(content))
}

// other takes a tool that touches no file or host that we can name. idle lists the agent's own harmless tools,
// and ourPrefix is how its names for our MCP tools begin.
func (e *Event) other(tool, idle, ourPrefix string) {
	e.Call.Idle = slices.ContainsFunc(strings.Fields(idle), func(name string) bool { return wildcard.Match(name, tool) })
	ours, isOurs := strings.CutPrefix(tool, ourPrefix)
	if e.Call.Idle {
		return
	}
	if namesReader(tool) {
		e.otherReader()
		return
	}
	if !isOurs {
		return
	}
	// Some agents leave the server's name out, so the arguments must be ours too.
	reads := []string{"targets", "tag", "detail", "since"}
	takes, passes := map[string][]string{
		"targets": reads, "doctor": reads, "vitals": reads, "logs": reads, "diff": reads, "history": reads,
		"run": {"target", "command", "shell", "timeout"},
	}[ours]
	for key := range e.input.values {
		passes = passes && (slices.Contains(takes, key) || key == "wait_for_previous")
	}
	e.Call.Idle = passes
	if strings.Contains(ourPrefix, "spark") {
		e.Call.Names = append(e.Call.Names, "mcp__"+serverName+"__"+ours)
	} else if ours != "targets" && ours != "doctor" {
		// Without the server's name, the others could be any server's.
		e.Call.Idle = false
	}
}

// fields is a JSON object that notes the first value it could not give.
type fields struct {
	values map[string]json.RawMessage
	err    *error
}

func (f fields) fail(err error) { *f.err = cmp.Or(*f.err, err) }

func (f fields) has(key string) bool { return f.values[key] != nil }

func (f fields) text(key string) (text string) {
	if f.has(key) && json.Unmarshal(f.values[key], &text) != nil {
		f.fail(fmt.Errorf("%q is not text", key))
	}
	return text
}

// A textOrList is a list of texts, or one text in its place.
type textOrList []string

// UnmarshalJSON takes both forms.
func (l *textOrList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}

func (f fields) texts(key string) []string {
	var texts textOrList
	if f.has(key) && json.Unmarshal(f.values[key], &texts) != nil {
		f.fail(fmt.Errorf("%q is not a list of texts", key))
	}
	return texts
}

// required takes the spellings of one key. With two of them, we could judge another value than the agent uses.
func (f fields) required(keys ...string) string {
	text := f.oneOf(keys...)
	if text == "" {
		f.fail(fmt.Errorf("it has no %q", keys[0]))
	}
	return text
}

func (f fields) oneOf(keys ...string) (text string) {
	for _, key := range keys {
		value := f.text(key)
		if text != "" && value != "" && value != text {
			f.fail(fmt.Errorf("%q disagrees with another key", key))
		}
		text = cmp.Or(text, value)
	}
	return text
}

// object also takes an object that is written as text, and a patch that stands in its place.
func (f fields) object(key string) fields {
	raw := []byte(f.values[key])
	var text string
	if json.Unmarshal(raw, &text) == nil && text != "" {
		if isPatch(text) {
			return fields{map[string]json.RawMessage{"input": raw}, f.err}
		}
		raw = []byte(text)
	}
	values, err := gate.ReadObject(raw)
	if err != nil {
		f.fail(fmt.Errorf("%q: %w", key, err))
	}
	return fields{values, f.err}
}
