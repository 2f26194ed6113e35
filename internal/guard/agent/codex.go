package agent

import (
	"fmt"
	"path/filepath"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

const trustInCodex = "start codex, type /hooks, and trust the spark-remote hook"

func codex() Agent {
	return Agent{
		Name: "codex", read: readCodex, reply: replyAsClaude,
		folder: func() string { return folderFrom("CODEX_HOME", ".codex") },
		own: func(folder string) []gate.AgentFolder {
			return []gate.AgentFolder{
				writable(folder + "/plans"), writable(folder + "/memories"), {Path: folder + "/plugins/cache"},
			}
		},
		Marks:        []string{"CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"},
		projectLists: []serverList{{file: ".codex/config.toml"}},
		entries: func(folder string, s Setup) []entry {
			// The hook starts in the session's folder, while the event's cwd is the model's choice.
			handler := hookHandler{Type: "command", Command: s.hookLine("codex", ""), Timeout: 10, OnFailure: "block"}
			return []entry{
				hookEntry(filepath.Join(folder, "hooks.json"), "PreToolUse", hookGroup{"*", []hookHandler{handler}}),
				{file: filepath.Join(folder, "config.toml"), what: "MCP server", place: codexServer{s}},
			}
		},
		servers: func(folder string) ([]Server, error) {
			return codexServers(filepath.Join(folder, "config.toml"))
		},
		untrusted:    codexUntrustedReason,
		afterInstall: "Codex skips the hook, without a word, until you " + trustInCodex + ".",
		sessions:     func(folder string) string { return filepath.Join(folder, "sessions") },
	}
}

const codexIdle = `update_plan request_user_input tool_search spawn_agent send_input send_message wait wait_agent
	resume_agent close_agent list_agents list_agent_models list_mcp_resources list_mcp_resource_templates`

func readCodex(e *Event) {
	switch tool := e.readUsual("PreToolUse"); tool {
	case "Bash":
		e.shell(e.input.required("command"), "")
	case "apply_patch":
		e.patch(e.input.required("command", "input"))
	case "view_image":
		e.add(gate.Read, e.input.required("path"))
	case "write_stdin":
		e.Call.Idle = e.input.text("chars") == "" // It only polls.
	default:
		e.other(tool, codexIdle, "mcp__spark_remote__")
	}
}

// codexUntrustedReason can't tell whether the trusted hash is today's. A call of the hook shows that.
func codexUntrustedReason(folder string, hook entry) string {
	var config codexConfig
	// The user's own file comes last, since only it can trust a hook.
	for _, path := range append(inProject(".codex/config.toml"), filepath.Join(folder, "config.toml")) {
		var err error
		if config, err = readCodexConfig(path); err != nil {
			return err.Error()
		}
		for _, feature := range []string{"hooks", "codex_hooks"} {
			if config.Features[feature] == false {
				return "features." + feature + " is off in " + fault.Tilde(path)
			}
		}
	}
	file, _ := readSettings(hook.file)
	trust := config.Hooks.State[fmt.Sprintf("%s:pre_tool_use:%d:0", hook.file, hook.place.(jsonHook).index(file))]
	switch {
	case trust.TrustedHash == "":
		return "Codex does not trust the hook; " + trustInCodex
	case trust.Enabled != nil && !*trust.Enabled:
		return "the hook is turned off; start codex, type /hooks, and turn it on"
	}
	return ""
}
