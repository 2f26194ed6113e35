//go:build linux

package docs

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheActionsStepsCheckAHost(t *testing.T) {
	testenv.Need(t, "bash", "bash")
	w := rig.NewWorld(t)
	w.Add("web", w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}), "--tag", "prod")
	w.Run("set", "web", "identity_file=").Exits(0)
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	if err := yaml.Unmarshal([]byte(readText(t, "../../../action.yml")), &action); err != nil {
		t.Fatal(err)
	}
	root, _ := filepath.Abs("../../..")
	temp, key := t.TempDir(), readText(t, string(w.Lab.Key))
	runStep := func(i int, inputs map[string]string) (string, error) {
		step := action.Runs.Steps[i]
		if strings.Contains(step.Run, "${{") {
			t.Error("an expression reaches the shell as code")
		}
		command := exec.Command("bash", "-ec", step.Run)
		command.Dir = temp
		command.Env = append(os.Environ(), "RUNNER_TEMP="+temp, "GITHUB_ACTION_PATH="+root, "GITHUB_PATH="+temp+"/path", "GITHUB_STEP_SUMMARY="+temp+"/summary")
		inputs["key"], inputs["home"] = key, w.Home
		for variable, expression := range step.Env {
			input := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
			command.Env = append(command.Env, variable+"="+cmp.Or(inputs[input], action.Inputs[input].Default))
		}
		out, err := command.CombinedOutput()
		return string(out), err
	}
	for i, inputs := range []map[string]string{{}, {}, {"tags": "prod other"}, {"targets": "web"}} {
		if out, err := runStep(min(i, 1), inputs); err != nil || strings.Contains(out, key[40:80]) {
			t.Fatalf("%v: %s", err, out)
		}
	}
	if summary, junit := readText(t, temp+"/summary"), readText(t, temp+"/doctor.xml"); !strings.Contains(summary, "web") || !strings.Contains(junit, `failures="0"`) {
		t.Errorf("%s\n%s", summary, junit)
	}
	for _, hostile := range []string{"$(touch made); touch made", "--help"} {
		out, err := runStep(1, map[string]string{"targets": hostile})
		if _, absent := os.Stat(temp + "/made"); err == nil || absent == nil {
			t.Errorf("%q: %v: %s", hostile, err, out)
		}
	}
}

func TestTheExampleWorkflowsAreValid(t *testing.T) {
	t.Parallel()
	var gitlab struct{ Doctor struct{ Script []string } }
	if err := yaml.Unmarshal([]byte(readText(t, "../../../docs/ci/gitlab.yml")), &gitlab); err != nil {
		t.Fatal(err)
	}
	uses := invocations(t, strings.Join(gitlab.Doctor.Script, "\n"))
	if _, err := parseCommand(uses[0]); err != nil {
		t.Error(err)
	}

	lint := func(workflow string) ([]byte, error) {
		// With a local path, actionlint reads the action too, and holds the inputs against it.
		repository := testenv.Plant(t, map[string]string{
			".git/HEAD": "", "action.yml": readText(t, "../../../action.yml"),
			".github/workflows/doctor.yml": strings.Replace(workflow, "OWNER/spark-remote@COMMIT", "./", 1),
		})
		command := exec.Command(testenv.Need(t, "actionlint", "actionlint, as .ci/run does"))
		command.Dir = repository
		return command.CombinedOutput()
	}
	workflow := readText(t, "../../../docs/ci/github.yml")
	if out, err := lint(workflow); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	if _, err := lint(strings.Replace(workflow, "tags:", "tag:", 1)); err == nil {
		t.Error("a wrong input passes")
	}
}
