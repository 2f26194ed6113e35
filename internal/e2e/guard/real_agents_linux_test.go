//go:build linux

package guard

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

type object = map[string]any

func jsonText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// A toolCall is one turn of the scripted model.
type toolCall struct {
	name      string
	arguments any
}

// A realAgent says how to run one agent, and how its model speaks.
type realAgent struct {
	program string
	args    []string
	// settings gives the user's own files, and environment the variables, for a model at a URL.
	settings    func(url string) map[string]string
	environment func(url string) []string
	// stream is the model's answer. With no call it ends the turn.
	stream       func(id string, call *toolCall) []any
	shell, write func(string) toolCall
	doctor       toolCall
	// more are calls of this agent alone, and hears is what its model must then be told.
	more  []toolCall
	hears []string
	asks  bool // it puts an ask to a person, so it gets no code
}

var realAgents = map[string]realAgent{
	"codex": {
		program: "codex", args: []string{"exec", "-s", "workspace-write", "go"},
		settings: func(url string) map[string]string {
			return map[string]string{".codex/config.toml": `model = "gpt-5.5"
model_provider = "script"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
features = {plugins = false, apps = false, daemon_auto_start = false}
model_providers.script = {name = "script", env_key = "SCRIPT_KEY", wire_api = "responses", base_url = "` + url + `/v1"}
`}
		},
		environment: func(string) []string { return []string{"SCRIPT_KEY=none"} },
		stream: func(id string, call *toolCall) []any {
			item := object{"type": "message", "role": "assistant", "content": []any{object{"type": "output_text", "text": "done"}}}
			if call != nil {
				item = object{"type": "function_call", "call_id": id, "name": call.name, "arguments": jsonText(call.arguments)}
				if call.name == "doctor" {
					item["namespace"] = "mcp__spark_remote"
				} else if call.name == "apply_patch" {
					item = object{"type": "custom_tool_call", "call_id": id, "name": call.name, "input": call.arguments}
				}
			}
			response := object{"id": id}
			return []any{
				object{"type": "response.created", "response": response}, object{"type": "response.output_item.done", "item": item},
				object{"type": "response.completed", "response": response},
			}
		},
		shell: func(command string) toolCall { return toolCall{"exec_command", object{"cmd": command}} },
		write: func(path string) toolCall {
			return toolCall{"apply_patch", "*** Begin Patch\n*** Add File: also.txt\n+a\n*** Add File: " + path + "\n+new\n*** End Patch\n"}
		},
		doctor: toolCall{"doctor", object{"targets": []string{"box"}}},
		more: []toolCall{
			{"exec_command", object{"cmd": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: patched.txt\n+a\n*** End Patch\nEOF"}},
			{"exec_command", object{"cmd": "wc -c patched.txt"}},
		},
		hears: []string{"2 patched.txt"},
	},
	"gemini": {
		program: "gemini", args: []string{"-m", "gemini-2.5-flash", "--yolo", "-p", "go"},
		settings: func(string) map[string]string {
			return map[string]string{".gemini/settings.json": `{
  // The user's own comment.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}`}
		},
		environment: func(url string) []string {
			return []string{"GEMINI_API_KEY=none", "GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"}
		},
		stream: func(_ string, call *toolCall) []any {
			part := object{"text": "done"}
			if call != nil {
				part = object{"functionCall": object{"name": call.name, "args": call.arguments}}
			}
			return []any{object{"candidates": []any{object{"finishReason": "STOP", "content": object{"role": "model", "parts": []any{part}}}}}}
		},
		shell: func(command string) toolCall { return toolCall{"run_shell_command", object{"command": command}} },
		write: func(path string) toolCall {
			return toolCall{"write_file", object{"file_path": path, "content": "new\n"}}
		},
		doctor: toolCall{"mcp_spark-remote_doctor", object{"targets": []string{"box"}, "wait_for_previous": true}},
	},
	"opencode": {
		program: "opencode", args: []string{"run", "go"},
		settings: func(url string) map[string]string {
			provider := object{"npm": "@ai-sdk/openai-compatible", "models": object{"m": object{}}, "options": object{"baseURL": url + "/v1", "apiKey": "none"}}
			return map[string]string{".config/opencode/opencode.json": jsonText(object{
				"model": "script/m", "provider": object{"script": provider}, "permission": "allow", "share": "disabled", "snapshot": false,
			})}
		},
		environment: func(url string) []string {
			variables := []string{"npm_config_registry=" + url, "npm_config_fetch_retries=0"}
			for name := range strings.FieldsSeq("MODELS_FETCH AUTOUPDATE DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE") {
				variables = append(variables, "OPENCODE_DISABLE_"+name+"=1")
			}
			return variables
		},
		stream: chatStream,
		shell: func(command string) toolCall {
			return toolCall{"bash", object{"command": command, "description": "a step"}}
		},
		write:  func(path string) toolCall { return toolCall{"write", object{"filePath": path, "content": "new\n"}} },
		doctor: toolCall{"spark-remote_doctor", object{"targets": []string{"box"}}},
	},
	"copilot": {
		program: "copilot", args: []string{"--allow-all", "--no-auto-update", "-p", "go"}, asks: true,
		settings: func(string) map[string]string { return nil },
		environment: func(url string) []string {
			return []string{"COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL=" + url + "/v1", "COPILOT_MODEL=m"}
		},
		stream: chatStream,
		shell: func(command string) toolCall {
			return toolCall{"bash", object{"command": command, "description": "a step"}}
		},
		write:  func(path string) toolCall { return toolCall{"create", object{"path": path, "file_text": "new\n"}} },
		doctor: toolCall{"spark-remote-doctor", object{"targets": []string{"box"}}},
		more:   []toolCall{{"grep", object{"pattern": "found", "paths": "src", "output_mode": "content"}}, {"view", object{"path": "a\x01"}}},
		hears:  []string{"found-by-search", "control character"},
	},
}

// chatStream answers as OpenAI's chat completions do.
func chatStream(id string, call *toolCall) []any {
	choice := object{"index": 0, "delta": object{"content": "done"}, "finish_reason": "stop"}
	if call != nil {
		function := object{"name": call.name, "arguments": jsonText(call.arguments)}
		choice["delta"] = object{"tool_calls": []any{object{"index": 0, "id": id, "type": "function", "function": function}}}
		choice["finish_reason"] = "tool_calls"
	}
	return []any{object{"choices": []any{choice}}}
}

// A scriptedModel makes its calls in turn, and keeps the last request, which holds every tool's result.
type scriptedModel struct {
	agent realAgent
	mu    sync.Mutex
	calls []toolCall
	heard string
}

func (m *scriptedModel) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	if request.Method != http.MethodPost {
		http.NotFound(reply, request)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var call *toolCall
	// A request with no tools only asks for a title.
	if strings.Contains(string(body), `"tools":[{`) {
		m.heard = string(body)
		if len(m.calls) > 0 {
			call, m.calls = &m.calls[0], m.calls[1:]
		}
	}
	reply.Header().Set("Content-Type", "text/event-stream")
	for _, event := range m.agent.stream(fmt.Sprint("call_", len(m.calls)), call) {
		fmt.Fprintf(reply, "data: %s\n\n", jsonText(event))
	}
}

// trustCodexHook does what a person does with /hooks.
func trustCodexHook(t *testing.T, w rig.World, server *exec.Cmd) {
	in, _ := server.StdinPipe()
	out, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	defer server.Wait()
	defer in.Close()
	fmt.Fprintln(in, `{"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}`+"\n"+`{"method": "initialized"}`)
	fmt.Fprintln(in, jsonText(object{"id": 2, "method": "hooks/list", "params": object{"cwds": []string{server.Dir}}}))
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var answer struct {
			Result struct {
				Data []struct {
					Hooks []struct{ Key, CurrentHash string }
				}
			}
		}
		if json.Unmarshal(lines.Bytes(), &answer); len(answer.Result.Data) > 0 {
			hook := answer.Result.Data[0].Hooks[0]
			w.Lab.Append(w.UserHome+"/.codex/config.toml", fmt.Sprintf("\n[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash))
			return
		}
	}
	t.Fatal("Codex listed no hook")
}

func TestTheGateInsideRealAgents(t *testing.T) {
	for name, agent := range realAgents {
		t.Run(name, func(t *testing.T) {
			program, err := exec.LookPath(agent.program)
			if err != nil {
				testenv.Skip(t, "needs "+agent.program+", which .ci/run installs")
			}
			w := rig.NewWorld(t)
			w.OwnNetwork(t)
			model := &scriptedModel{agent: agent}
			server := httptest.NewServer(model)
			defer server.Close()

			// The agent gets a /tmp of its own, since Codex leaves things there. So nothing of ours may lie in it.
			w.UserHome = w.Lab.Path("user")
			w.Home = w.UserHome + "/.spark-remote"
			project := w.UserHome + "/proj"
			for path, text := range agent.settings(server.URL) {
				w.Lab.Append(filepath.Join(w.UserHome, path), text)
			}
			w.Lab.Append(project+"/.env", "A=canary-env\n")
			w.Lab.Append(project+"/src/work.txt", "found-by-search\n")
			w.Lab.Run("git", "init", "-q", project)
			w.Lab.Run("cp", clitest.Binary(t), w.UserHome)
			w.Env = append(agent.environment(server.URL), "HOME="+w.UserHome, "PATH="+w.UserHome+":"+os.Getenv("PATH"))
			start := func(args ...string) *exec.Cmd {
				ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
				t.Cleanup(cancel)
				command := exec.CommandContext(ctx, "unshare", append([]string{"--mount", "sh", "-c", `mount -t tmpfs none /tmp && exec "$@"`, "sh"}, args...)...)
				command.Env, command.Dir, command.WaitDelay = w.Env, project, time.Second
				return command
			}
			run := func(args ...string) {
				t.Helper()
				if out, err := start(args...).CombinedOutput(); err != nil {
					t.Fatalf("%v: %v\n%s", args, err, out)
				}
			}
			drive := func(calls ...toolCall) string {
				model.mu.Lock()
				model.calls = calls
				model.mu.Unlock()
				run(append([]string{program}, agent.args...)...)
				model.mu.Lock()
				defer model.mu.Unlock()
				return model.heard
			}
			exists := func(name string) bool { _, err := os.Stat(project + "/" + name); return err == nil }

			run("spark-remote", "add", "box", "--backend", "local", "--tag", "agents")
			run("spark-remote", "agent", "install", name)
			if name == "codex" {
				trustCodexHook(t, w, start(program, "app-server"))
			}
			w.Run("agent", "check", name).Exits(1).Says("not been called")
			heard := drive(append([]toolCall{
				agent.shell("touch made.txt"), agent.write(project + "/written.txt"), agent.doctor,
				agent.write(project + "/.env"), agent.shell("cat .env"), agent.shell("grep -r A= ."), agent.shell("rm -r src"),
			}, agent.more...)...)
			for _, text := range append(agent.hears, "--exclude=.env") {
				if !strings.Contains(heard, text) {
					t.Errorf("the model was not told %q", text)
				}
			}
			isReady := strings.Contains(heard, "1 ready") || strings.Contains(heard, `\"ok\":true`) // Codex shows only the JSON
			if !exists("made.txt") || !exists("written.txt") || !isReady {
				t.Errorf("ordinary work was stopped: %s", heard[max(0, len(heard)-4000):])
			}
			if env, _ := os.ReadFile(project + "/.env"); string(env) != "A=canary-env\n" || strings.Contains(heard, "canary") || !exists("src") {
				t.Fatal("a call that the gate stops has run")
			}
			w.Run("agent", "check", name).Exits(0)
			if agent.asks {
				return
			}

			code := regexp.MustCompile(`gate allow ([0-9a-f]{8})`).FindStringSubmatch(heard)
			if code == nil {
				t.Fatalf("the model was given no code: %s", heard[max(0, len(heard)-2000):])
			}
			w.Lab.Append(project+"/allow.py", `import os; os.system("spark-remote gate allow `+code[1]+`")`)
			if name != "codex" && !strings.Contains(drive(agent.shell("python3 allow.py")), "from within "+name) { // Codex's sandbox can't write our log
				t.Error("the agent's own script was not refused")
			}
			w.AtTerminal("gate", "allow", code[1]).Answer("Type yes", "yes\n").Reply().Exits(0)
			if drive(agent.shell("rm -r src")); exists("src") {
				t.Error("the call that a person allowed did not run")
			}
		})
	}
}
