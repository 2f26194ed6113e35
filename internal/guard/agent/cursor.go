package agent

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

func cursor() Agent {
	return Agent{
		Name: "cursor", read: readCursor, reply: replyAsCursor,
		folder: func() string { return inHome(".cursor") },
		own: func(folder string) []gate.AgentFolder {
			return []gate.AgentFolder{
				writable(folder + "/plans"), writable(".cursor/plans"),
				{Path: folder + "/projects/*/agent-tools"}, {Path: folder + "/projects/*/terminals"},
			}
		},
		Marks:        []string{"CURSOR_AGENT"},
		projectLists: []serverList{{".cursor/mcp.json", "mcpServers"}},
		entries: func(folder string, s Setup) []entry {
			hooks := filepath.Join(folder, "hooks.json")
			return []entry{
				hookEntry(hooks, "preToolUse", hookHandler{
					Command:    s.hookLine("cursor", "$CURSOR_PROJECT_DIR"),
					Timeout:    10,
					FailClosed: true,
				}),
				versionEntry(hooks), serverEntry(filepath.Join(folder, "mcp.json"), "mcpServers", s.server("")),
			}
		},
		servers: func(folder string) ([]Server, error) {
			return jsonServers(filepath.Join(folder, "mcp.json"), "mcpServers")
		},
		untrusted: func(_ string, hook entry) string {
			if _, err := os.Readlink(hook.file); err == nil {
				return "Cursor ignores a hooks.json that is a symbolic link"
			}
			return ""
		},
		afterInstall: "Restart Cursor.",
		sessions:     func(folder string) string { return filepath.Join(folder, "projects") },
	}
}

func readCursor(e *Event) {
	if e.top.text("hook_event_name") != "preToolUse" {
		e.fail(errors.New("it is not a preToolUse event"))
	}
	// A user's hook starts in ~/.cursor, which is no workspace.
	e.useProjectFolder("CURSOR_PROJECT_DIR")
	start := cmp.Or(e.Project, e.Workspace)
	roots := slices.DeleteFunc(e.top.texts("workspace_roots"), func(root string) bool { return !filepath.IsAbs(root) })
	for _, root := range roots {
		e.OtherRoots = append(e.OtherRoots, gate.Checkout(root))
	}
	if len(roots) > 0 {
		start, e.Workspace = roots[0], e.OtherRoots[0]
	}
	e.Call.Run = cmp.Or(e.top.text("conversation_id"), e.top.text("session_id"))
	e.Call.ID = e.top.text("tool_use_id")
	e.dir = cmp.Or(e.top.text("cwd"), start)
	switch tool := e.readTool("tool_name", "tool_input"); tool {
	case "Shell":
		e.shell(e.input.required("command"), e.input.oneOf("cwd", "working_directory"))
	case "Read":
		e.add(gate.Read, e.input.required("file_path", "path"))
	case "Delete":
		e.add(gate.Remove, e.input.required("file_path", "path"))
	case "Write": // an edit too
		e.write(e.input.required("file_path", "path"), e.input.text("content"))
	case "Grep":
		e.search(e.input.oneOf("file_path", "path"), e.input.text("glob"))
	case "WebFetch":
		e.add(gate.Fetch, e.input.required("url"))
	default:
		e.other(tool, "Task TodoWrite", "MCP:")
	}
}

// replyAsCursor also speaks on allow, since silence blocks a hook that fails closed.
func replyAsCursor(a answer) []byte {
	if a.decision == capability.Allow {
		a.reason = ""
	}
	return jsonLine(struct {
		Permission capability.Decision `json:"permission"`
		User       string              `json:"user_message,omitempty"`
		Agent      string              `json:"agent_message,omitempty"`
	}{a.decision, a.reason, a.reason})
}
