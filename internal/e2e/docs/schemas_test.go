//go:build linux

package docs

import (
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

// Reply.Report validates in every other test too. This one reaches each schema.
func TestEveryCommandsJSONFitsItsSchema(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add("web", w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}))
	if err := os.WriteFile(w.UserHome+"/config", []byte("Host db\nUser ops\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		"demo", "version", "list", "show web", "set web tags=a", "smoke web --doctor", "cleanup web", "probe list", "probe show doctor", "probe run doctor web",
		"authorize web", "import ssh-config config", "gate kill r", "gate status r", "audit", "audit verify", "profile list", "profile show builtin/sshd",
		"remove db",
	} {
		w.Run(append(strings.Fields(line), "--json")...).Exits(0).Report()
		w.Run(append(strings.Fields(line), "--json", "--no-such-flag")...).Exits(2).Report()
	}
	w.Stdin = rig.ShellCall("ls", "") + rig.ShellCall("cp a /opt/a", "") + rig.ShellCall("sudo ls", "s") + "{\n"
	for line := range strings.Lines(w.Run("gate", "check").Exits(3).Stdout) {
		if err := clitest.Validate("gate-verdict", line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	for _, wrong := range []string{`{"schema": 1}`, strings.Replace(w.Run("version", "--json").Stdout, `"ok": true`, `"ok": "yes"`, 1)} {
		if clitest.Validate("version", wrong) == nil {
			t.Errorf("the schema passes %s", wrong)
		}
	}
}
