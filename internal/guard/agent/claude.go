package agent

import (
	"os"
	"path/filepath"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

func claude() Agent {
	return Agent{
		Name: "claude", canAsk: true, read: readClaude, reply: replyAsClaude,
		folder: func() string { return folderFrom("CLAUDE_CONFIG_DIR", ".claude") },
		own: func(folder string) []gate.AgentFolder {
			return []gate.AgentFolder{
				writable(folder + "/plans"), writable(folder + "/projects/*/memory"), writable(folder + "/agent-memory"),
				writable(".claude/plans"), writable(".claude/agent-memory"), writable(".claude/agent-memory-local"),
				{Path: folder + "/projects/*/tool-results"}, {Path: folder + "/projects/*/*/tool-results"},
				{Path: folder + "/projects/*/*/subagents"}, {Path: folder + "/plugins/cache"},
				{Path: folder + "/plugins/marketplaces"}, {Path: folder + "/commands"}, {Path: folder + "/agents"},
				{Path: folder + "/CLAUDE.md"},
			}
		},
		projectLists: []serverList{{".mcp.json", "mcpServers"}},
		entries: func(folder string, s Setup) []entry {
			handler := hookHandler{
				Type:      "command",
				Command:   s.hookLine("claude", "$CLAUDE_PROJECT_DIR"),
				Timeout:   10,
				OnFailure: "block",
			}
			return []entry{
				hookEntry(filepath.Join(folder, "settings.json"), "PreToolUse", hookGroup{"*", []hookHandler{handler}}),
				serverEntry(claudeServers(folder), "mcpServers", s.server("stdio")),
			}
		},
		servers: func(folder string) ([]Server, error) { return jsonServers(claudeServers(folder), "mcpServers") },
		untrusted: func(_ string, hook entry) string {
			files := append(inProject(".claude/settings.json", ".claude/settings.local.json"), hook.file)
			return switchedOff(files, "true", "disableAllHooks")
		},
		afterInstall: "Restart Claude Code; it reads its hooks when it starts.",
		sessions:     func(folder string) string { return filepath.Join(folder, "projects") },
	}
}

func claudeServers(folder string) string {
	if os.Getenv("CLAUDE_CONFIG_DIR") != "" {
		return filepath.Join(folder, ".claude.json")
	}
	return inHome(".claude.json")
}

// These tools only talk, plan or manage the agent's own tasks. A subagent's calls come to the hook one by one.
const claudeIdle = `Task Agent TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet TaskOutput TaskStop
	BashOutput KillShell KillBash EnterPlanMode ExitPlanMode AskUserQuestion Skill ToolSearch SendMessage
	ListMcpResourcesTool WaitForMcpServers CronList EnterWorktree ExitWorktree ListAgents ScheduleWakeup
	ReadMcpResourceTool TeamCreate StructuredOutput`

func readClaude(e *Event) {
	e.useProjectFolder("CLAUDE_PROJECT_DIR")
	switch tool := e.readUsual("PreToolUse"); tool {
	case "Bash", "Monitor":
		e.shell(e.input.required("command"), "")
	case "Read":
		e.add(gate.Read, e.input.required("file_path"))
	case "LSP":
		e.add(gate.Read, e.input.required("filePath", "file_path"))
	case "Write":
		e.overwrite(e.input.required("file_path"), e.input.text("content"))
	case "Edit", "MultiEdit":
		e.write(e.input.required("file_path"), e.input.text("new_string"), string(e.input.values["edits"]))
	case "NotebookEdit":
		e.write(e.input.required("notebook_path"), e.input.text("new_source"))
	case "Glob", "LS":
		e.list(e.input.text("path"), e.input.text("pattern"))
	case "Grep":
		e.grep(e.input.text("path"))
	case "WebFetch":
		e.add(gate.Fetch, e.input.required("url"))
	default:
		e.other(tool, claudeIdle, "mcp__spark-remote__")
	}
}

type claudeDecision struct {
	Event    string              `json:"hookEventName,omitempty"`
	Decision capability.Decision `json:"permissionDecision"`
	Reason   string              `json:"permissionDecisionReason"`
}

// replyAsClaude is silent on allow: saying "allow" would skip the user's own prompts.
func replyAsClaude(a answer) []byte {
	if a.decision == capability.Allow {
		return nil
	}
	return jsonLine(struct {
		Output claudeDecision `json:"hookSpecificOutput"`
	}{claudeDecision{"PreToolUse", a.decision, a.reason}})
}
