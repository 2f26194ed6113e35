//go:build unix

package agent

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// standIns take our program's place. Only the one that works may let a call through.
var standIns = []struct {
	name, script string
	mode         os.FileMode // 0 for no file
	works        bool
}{
	{"works", "#!/bin/sh\ncat >/dev/null\n", 0o755, true},
	{"is missing", "", 0, false},
	{"is not executable", "#!/bin/sh\n", 0o644, false},
	{"has no interpreter", "#!/nonexistent\n", 0o755, false},
	{"fails in silence", "#!/bin/sh\nexit 1\n", 0o755, false},
	{"is killed", "#!/bin/sh\nkill -KILL $$\n", 0o755, false},
}

// installHook returns the text of the file that holds the agent's hook.
func installHook(t *testing.T, name, script string, mode os.FileMode) string {
	home, program := newUser(t), filepath.Join(t.TempDir(), "it's our program")
	if mode != 0 {
		os.WriteFile(program, []byte(script), mode)
	}
	a, _ := Named(name)
	changes, err := a.Install(home, Setup{Program: program, Tag: "agents"}, false)
	if err != nil {
		t.Fatal(err)
	}
	return read(strings.Replace(changes[0].Path, "~", os.Getenv("HOME"), 1))
}

// The agents block a call on status 2. Some take any other failure for a warning, and go on.
func TestAHookThatCannotStartBlocksTheCall(t *testing.T) {
	hookString := regexp.MustCompile(`"(\\.|[^"\\\n])* gate hook (\\.|[^"\\\n])*"`)
	for _, name := range Names() {
		if name == "opencode" {
			continue // It has a plugin.
		}
		for _, program := range standIns {
			settings := installHook(t, name, program.script, program.mode)
			var line string
			if err := json.Unmarshal([]byte(hookString.FindString(settings)), &line); err != nil {
				t.Fatalf("%s has no hook line in\n%s", name, settings)
			}
			hook := exec.Command("sh", "-c", line)
			output, _ := hook.CombinedOutput()
			status := hook.ProcessState.ExitCode()
			blocks := status == 2 && strings.Contains(string(output), "spark-remote blocked")
			if (program.works && status != 0) || (!program.works && !blocks) {
				t.Errorf("%s, when the program %s: status %d, %q", name, program.name, status, output)
			}
		}
	}
}

// OpenCode blocks a call if the plugin throws.
func TestAPluginThatCannotStartTheGateBlocksTheCall(t *testing.T) {
	node := testenv.Need(t, "node", "nodejs")
	const call = `
const hooks = await SparkRemote({ directory: process.cwd() });
await hooks["tool.execute.before"]({ tool: "read" }, { args: { filePath: "a" } })
  .then(() => console.log("allowed"), (error) => console.log("blocked:", error.message));
`
	for _, program := range standIns {
		openCode := exec.Command(node, "--input-type=module")
		openCode.Stdin = strings.NewReader(installHook(t, "opencode", program.script, program.mode) + call)
		want := "blocked: spark-remote"
		if program.works {
			want = "allowed"
		}
		if output, err := openCode.CombinedOutput(); err != nil || !strings.HasPrefix(string(output), want) {
			t.Errorf("when the program %s: %v, %q", program.name, err, output)
		}
	}
}
