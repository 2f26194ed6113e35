package agent

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

func gemini() Agent {
	return Agent{
		Name: "gemini", read: readGemini, reply: replyAsGemini,
		folder: func() string { return filepath.Join(folderFrom("GEMINI_CLI_HOME"), ".gemini") },
		own: func(folder string) []gate.AgentFolder {
			return []gate.AgentFolder{
				writable(folder + "/tmp/*/plans"), writable(folder + "/tmp/*/*/plans"), writable(folder + "/tmp/*/memory"),
				{Path: folder + "/tmp/*/tool-outputs"},
			}
		},
		Marks:        []string{"GEMINI_CLI"},
		projectLists: []serverList{{".gemini/settings.json", "mcpServers"}},
		entries: func(folder string, s Setup) []entry {
			settings := filepath.Join(folder, "settings.json")
			// The timeout is in milliseconds.
			handler := hookHandler{Type: "command", Command: s.hookLine("gemini", ""), Timeout: 10_000}
			// Gemini strips this variable from a server's environment unless its entry names it.
			server := s.server("")
			server.Env = map[string]string{agentSocket: "$" + agentSocket}
			return []entry{
				hookEntry(settings, "BeforeTool", hookGroup{"*", []hookHandler{handler}}),
				serverEntry(settings, "mcpServers", server),
			}
		},
		servers: func(folder string) ([]Server, error) {
			return jsonServers(filepath.Join(folder, "settings.json"), "mcpServers")
		},
		untrusted: func(_ string, hook entry) string {
			files := append(inProject(".gemini/settings.json"), hook.file)
			listsOurs := func(disabled string) string {
				if strings.Contains(disabled, hookMark) {
					return "lists our hook"
				}
				return ""
			}
			return cmp.Or(switchedOff(files, "false", "hooksConfig", "enabled"),
				firstReason(files, []string{"hooksConfig", "disabled"}, listsOurs))
		},
		afterInstall: "Restart Gemini CLI. It starts the MCP server only in a folder that you have trusted.",
		sessions:     func(folder string) string { return filepath.Join(folder, "tmp") },
	}
}

const geminiIdle = `update_topic write_todos enter_plan_mode exit_plan_mode ask_user invoke_agent activate_skill
	get_internal_docs complete_task list_background_processes read_background_output list_mcp_resources
	tracker_*`

func readGemini(e *Event) {
	switch tool := e.readUsual("BeforeTool"); tool {
	case "run_shell_command":
		e.shell(e.input.required("command"), e.input.oneOf("dir_path", "directory"))
	case "read_file":
		e.add(gate.Read, e.input.required("file_path", "absolute_path"))
	case "read_many_files":
		for _, pattern := range append(e.input.texts("include"), e.input.texts("paths")...) {
			e.matching(gate.Read, ".", pattern)
		}
	case "write_file":
		e.overwrite(e.input.required("file_path"), e.input.text("content"))
	case "replace":
		path := e.input.required("file_path")
		e.write(path, e.input.text("new_string"))
		if e.input.text("old_string") != "" && !filepath.IsAbs(path) {
			e.requireFile(path)
		}
	case "list_directory", "glob":
		e.list(e.input.oneOf("dir_path", "path"), e.input.text("pattern"))
	case "grep_search", "search_file_content":
		e.search(e.input.oneOf("dir_path", "path"), e.input.oneOf("include_pattern", "include"))
	case "web_fetch":
		// The addresses stand within prose. With none, it is a tool that we can't judge.
		for word := range strings.FieldsFuncSeq(e.input.text("prompt")+" "+e.input.text("url"), isSpace) {
			if strings.Contains(word, "://") {
				e.add(gate.Fetch, strings.Trim(word, `"'<>(),.;`))
			}
		}
	default:
		e.other(tool, geminiIdle, "mcp_spark-remote_")
	}
	e.readGeminiSpellings()
}

// requireFile refuses an edit of a file that is not there. Gemini would then edit any file whose path ends the same.
func (e *Event) requireFile(path string) {
	if _, err := os.Stat(filepath.Join(e.dir, path)); err != nil {
		e.fail(errors.New("the file to edit does not exist; give its full path"))
	}
}

var percentEscape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[[:xdigit:]]{2}`) })

// readGeminiSpellings covers the paths that Gemini rewrites before it opens them.
// It decodes "%2e" in any path, and may drop a leading "@".
func (e *Event) readGeminiSpellings() {
	for _, step := range e.Call.Steps {
		path := step.Text
		switch step.Kind {
		case gate.Fetch:
			continue
		case gate.Shell:
			path = strings.TrimPrefix(step.Dir, e.dir)
		}
		if percentEscape().MatchString(path) || strings.HasPrefix(path, "file://") {
			e.fail(errors.New("a path is written as a URL; give it plainly"))
		}
		if bare, marked := strings.CutPrefix(path, "@"); marked {
			e.add(step.Kind, cmp.Or(strings.TrimLeft(bare, `/\`), ".")).Pattern = step.Pattern
		}
	}
}

func replyAsGemini(a answer) []byte {
	if a.decision == capability.Allow {
		return nil
	}
	reply := struct {
		Decision capability.Decision `json:"decision"`
		Reason   string              `json:"reason"`
		Continue *bool               `json:"continue,omitempty"`
		Stop     string              `json:"stopReason,omitempty"`
	}{Decision: capability.Deny, Reason: a.reason}
	if a.killed {
		reply.Continue, reply.Stop = new(false), a.reason
	}
	return jsonLine(reply)
}
