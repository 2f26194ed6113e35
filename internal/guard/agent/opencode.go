package agent

import (
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

// OpenCode has no command hook, so a plugin calls the gate.
//
//go:embed opencode_plugin.js
var openCodePlugin string

const openCodeEvent = "tool.execute.before"

func openCode() Agent {
	return Agent{
		Name: "opencode", read: readOpenCode, reply: replyAsOpenCode,
		folder: func() string { return filepath.Join(folderFrom("XDG_CONFIG_HOME", ".config"), "opencode") },
		own: func(string) []gate.AgentFolder {
			data := filepath.ToSlash(openCodeData())
			return []gate.AgentFolder{writable(data + "/plans"), writable(".opencode/plans"), {Path: data + "/tool-output"}}
		},
		Marks:        []string{"OPENCODE"},
		projectLists: []serverList{{"opencode.json", "mcp"}, {"opencode.jsonc", "mcp"}},
		entries: func(folder string, s Setup) []entry {
			command, _ := json.Marshal(append([]string{s.Program}, s.hookArgs("opencode")...))
			server := struct {
				Type    string   `json:"type"`
				Command []string `json:"command"`
			}{"local", append([]string{s.Program}, s.serverArgs()...)}
			plugin := wholeFile(strings.Replace(openCodePlugin, "COMMAND", string(command), 1))
			return []entry{
				{file: filepath.Join(folder, "plugins", serverName+".js"), what: "hook", place: plugin},
				serverEntry(openCodeSettings(folder), "mcp", server),
			}
		},
		servers:      func(folder string) ([]Server, error) { return jsonServers(openCodeSettings(folder), "mcp") },
		afterInstall: "Restart OpenCode; it loads its plugins when it starts.",
		sessions:     func(string) string { return filepath.Join(openCodeData(), "log") },
	}
}

func openCodeData() string {
	return filepath.Join(folderFrom("XDG_DATA_HOME", ".local", "share"), "opencode")
}

func openCodeSettings(folder string) string {
	path := filepath.Join(folder, "opencode.json")
	if _, err := os.Stat(path); err != nil {
		if _, err := os.Stat(path + "c"); err == nil {
			return path + "c"
		}
	}
	return path
}

func readOpenCode(e *Event) {
	switch tool := e.readUsual(openCodeEvent); tool {
	case "bash":
		e.shell(e.input.required("command"), e.input.text("workdir"))
	case "read", "lsp":
		e.add(gate.Read, e.input.required("filePath"))
	case "write":
		e.overwrite(e.input.required("filePath"), e.input.text("content"))
	case "edit":
		e.write(e.input.required("filePath"), e.input.text("newString"))
	case "apply_patch", "patch":
		e.patch(e.input.required("patchText"))
	case "glob", "list":
		e.list(e.input.text("path"), e.input.text("pattern"))
	case "grep":
		e.search(e.input.text("path"), e.input.text("include"))
	case "webfetch":
		e.add(gate.Fetch, e.input.required("url"))
	default:
		e.other(tool, "task todowrite todoread skill question plan_enter plan_exit invalid", "spark-remote_")
	}
}

func replyAsOpenCode(a answer) []byte {
	if a.decision == capability.Allow {
		return nil
	}
	return []byte(a.reason + "\n")
}

// A wholeFile is a file that is ours alone. Its first line marks it.
type wholeFile string

func (w wholeFile) isIn(file settingsFile) bool {
	mark, _, _ := strings.Cut(string(w), ".")
	return strings.HasPrefix(file.text, mark) && strings.Contains(file.text, "spawnSync(")
}

func (w wholeFile) put(file *settingsFile, _ *additions) (kept bool, err error) {
	if file.text != "" && !w.isIn(*file) {
		return false, file.errorAt(1, "this file is not ours; move it aside")
	}
	file.text = string(w)
	return false, nil
}

func (w wholeFile) take(file *settingsFile, _ *additions) error {
	if w.isIn(*file) {
		file.text = ""
	}
	return nil
}
