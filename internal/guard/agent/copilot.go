package agent

import (
	"cmp"
	"path/filepath"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

func copilot() Agent {
	return Agent{
		Name: "copilot", canAsk: true, dropsStderr: true, read: readCopilot, reply: replyAsCopilot,
		folder:       func() string { return folderFrom("COPILOT_HOME", ".copilot") },
		own:          func(folder string) []gate.AgentFolder { return []gate.AgentFolder{writable(folder + "/session-state")} },
		projectLists: []serverList{{".mcp.json", "mcpServers"}, {".github/mcp.json", "mcpServers"}},
		entries: func(folder string, s Setup) []entry {
			hooks, server := filepath.Join(folder, "hooks", serverName+".json"), s.server("local")
			server.Tools = []string{"*"}
			handler := struct {
				Type    string `json:"type"`
				Bash    string `json:"bash"`
				Timeout int    `json:"timeoutSec"`
			}{"command", s.hookLine("copilot", ""), 10}
			return []entry{
				hookEntry(hooks, "preToolUse", handler), versionEntry(hooks),
				serverEntry(filepath.Join(folder, "mcp-config.json"), "mcpServers", server),
			}
		},
		servers: func(folder string) ([]Server, error) {
			return jsonServers(filepath.Join(folder, "mcp-config.json"), "mcpServers")
		},
		untrusted: func(folder string, hook entry) string {
			files := inProject(".github/copilot/settings.json", ".github/copilot/settings.local.json",
				".claude/settings.json", ".claude/settings.local.json")
			files = append(files, hook.file, filepath.Join(folder, "settings.json"), filepath.Join(folder, "config.json"))
			return switchedOff(files, "true", "disableAllHooks")
		},
		afterInstall: "Restart Copilot CLI; it reads its hooks when it starts.",
		sessions:     func(folder string) string { return filepath.Join(folder, "session-state") },
	}
}

const copilotIdle = "task ask_user report_intent update_todo skill exit_plan_mode task_complete read_bash " +
	"list_bash stop_bash read_agent list_agents "

// readCopilot takes both of its forms. The one with Claude's names still has Copilot's own arguments.
func readCopilot(e *Event) {
	var tool string
	if e.top.has("toolName") {
		e.Call.Run = cmp.Or(e.top.text("sessionId"), "copilot")
		e.dir = e.top.required("cwd")
		tool = e.readTool("toolName", "toolArgs")
	} else {
		tool = e.readUsual("PreToolUse")
	}
	switch tool {
	case "bash", "Bash":
		e.shell(e.input.required("command"), "")
	case "view", "Read":
		e.add(gate.Read, e.input.required("path", "file_path"))
	case "create", "edit", "str_replace_editor", "apply_patch", "Write", "Edit":
		if patch := e.input.oneOf("input", "patch"); patch != "" {
			e.patch(patch)
		} else if tool == "str_replace_editor" && e.input.text("command") == "view" {
			e.add(gate.Read, e.input.required("path"))
			return
		}
		if e.input.has("file_text") {
			e.overwrite(e.input.required("path", "file_path"), e.input.text("file_text"))
		} else if e.input.oneOf("path", "file_path") != "" || len(e.Call.Steps) == 0 {
			e.write(e.input.required("path", "file_path"), e.input.text("new_str"))
		}
	case "glob", "Glob":
		for _, path := range e.copilotPaths() {
			e.list(path, e.input.text("pattern"))
		}
	case "grep", "rg", "Grep":
		for _, path := range e.copilotPaths() {
			e.grep(path)
		}
	case "web_fetch", "WebFetch":
		e.add(gate.Fetch, e.input.required("url"))
	default:
		e.other(tool, copilotIdle+claudeIdle, "spark-remote-")
	}
}

func (e *Event) copilotPaths() []string {
	paths := append(e.input.texts("paths"), e.input.texts("path")...)
	if len(paths) == 0 {
		return []string{"."}
	}
	return paths
}

func replyAsCopilot(a answer) []byte {
	if a.decision == capability.Allow {
		return nil
	}
	// Claude's form goes along, in case a Claude Code that adds a timestamp is taken for Copilot.
	return jsonLine(struct {
		claudeDecision
		Nested claudeDecision `json:"hookSpecificOutput"`
	}{claudeDecision{"", a.decision, a.reason}, claudeDecision{"PreToolUse", a.decision, a.reason}})
}
