package gate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/text/wildcard"
)

const hookEvent = "PreToolUse"

// These tools only talk, plan or manage the agent's own tasks. A subagent's calls come to the hook one by one.
var idleTools = strings.Fields(`Task Agent TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet TaskOutput TaskStop BashOutput KillShell KillBash
	EnterPlanMode ExitPlanMode AskUserQuestion Skill ToolSearch`)

// ParseEvent reads a PreToolUse event. Its errors never repeat the event's own text.
func (g *Gate) ParseEvent(data []byte) (Request, error) {
	event, err := readFields(data)
	if err != nil {
		return Request{}, err
	}
	input, err := readFields(event.values["tool_input"])
	if err != nil {
		return Request{}, fmt.Errorf(`"tool_input": %w`, err)
	}
	if event.text("hook_event_name") != hookEvent {
		return Request{}, errors.New("it is not a " + hookEvent + " event")
	}
	r := Request{Run: event.required("session_id"), dir: event.required("cwd")}
	switch tool := event.required("tool_name"); tool {
	case "Bash":
		r.Tool, r.Command = "shell", input.required("command")
	case "Read":
		r.Tool, r.Path = "read", input.required("file_path")
	case "Write", "Edit", "MultiEdit":
		r.Tool, r.Path = "write", input.required("file_path")
		r.Bytes = int64(len(input.text("content")) + len(input.text("new_string")) + len(input.values["edits"]))
	case "NotebookEdit":
		r.Tool, r.Path, r.Bytes = "write", input.required("notebook_path"), int64(len(input.text("new_source")))
	case "Glob", "LS":
		r.Tool, r.Path, r.pattern = toolList, cmp.Or(input.text("path"), "."), input.text("pattern")
	case "Grep":
		r.Tool, r.Path = "read", cmp.Or(input.text("path"), ".")
		if glob := input.text("glob"); glob != "" && glob[0] != '!' {
			r.pattern = "**/" + glob
		}
	case "WebFetch":
		r.Tool, r.URL = "fetch", input.required("url")
	default:
		r.Tool, r.Command = toolUnknown, tool+" "+string(event.values["tool_input"])
		if slices.Contains(idleTools, tool) || slices.ContainsFunc(g.policy.Gate.Hook.Tools, func(pattern string) bool { return wildcard.Match(pattern, tool) }) {
			r.Tool = toolIdle
		}
	}
	if err := cmp.Or(event.err, input.err, r.check()); err != nil {
		return Request{}, err
	}
	if !filepath.IsAbs(r.dir) {
		return Request{}, errors.New(`"cwd" is not a full path`)
	}
	return r, nil
}

// fields is a JSON object that remembers the first value it could not give.
type fields struct {
	values map[string]json.RawMessage
	err    error
}

func readFields(data []byte) (*fields, error) {
	values, err := readObject(data)
	return &fields{values: values}, err
}

func (f *fields) text(key string) (text string) {
	if value, ok := f.values[key]; ok && json.Unmarshal(value, &text) != nil {
		f.err = cmp.Or(f.err, fmt.Errorf("%q is not text", key))
	}
	return text
}

func (f *fields) required(key string) string {
	text := f.text(key)
	if text == "" {
		f.err = cmp.Or(f.err, fmt.Errorf("it has no %q", key))
	}
	return text
}

// Checkout is the workspace of an event where none is named: the nearest git checkout that holds its folder, short
// of the user's home, or else that folder.
func (r Request) Checkout() string {
	home := filepath.FromSlash(userHome())
	for folder := filepath.Clean(r.dir); folder != home && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
	}
	return r.dir
}

// HookReply is what the hook prints. It is empty for an allowed call: saying "allow" would skip the user's own prompts.
func (v Verdict) HookReply() []byte {
	if v.Decision == capability.Allow {
		return nil
	}
	type output struct {
		Event    string              `json:"hookEventName"`
		Decision capability.Decision `json:"permissionDecision"`
		Reason   string              `json:"permissionDecisionReason"`
	}
	reason := fmt.Sprintf("spark-remote: %s (rule %s). Next: %s.", v.Reason, v.Rule, v.Instead)
	if v.Killed {
		reason += " This session is now stopped, until a person runs spark-remote gate clear with its id."
	}
	reply, _ := json.Marshal(struct {
		Output output `json:"hookSpecificOutput"`
	}{output{hookEvent, v.Decision, reason}})
	return append(reply, '\n')
}
