//go:build linux

package sandbox

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/report"
)

func TestModalRunReportsHowItsCommandEnded(t *testing.T) {
	c := rig.NewCloud(t)
	c.Run("run", "cloud", "--json", "--", "true").Fails(126, report.DoctorStale)
	c.Run("doctor").Exits(0)
	c.Run("run", "cloud", "--dry-run", "--", "true").Exits(0).Says("costs at most")
	c.Run("run", "cloud", "--timeout", "6m", "--json", "--", "true").Says("lifetime of 5m").Fails(126, report.PolicyDenied)
	c.WantSandboxes(0, 0)

	c.Run("run", "cloud", "--shell", "--", `printf 'a\377b\n'; exit 7`).Exits(7).Says("a\ufffdb")
	slow := c.Run("run", "cloud", "--timeout", "1s", "--json", "--", "sleep", "60")
	if slow.Fails(124, report.CommandTimeout); slow.Result().Run.ExitCode != report.ExitTimedOut {
		t.Errorf("got %v", slow)
	}
	if flood := c.Run("run", "cloud", "--json", "--", "seq", "500000").Exits(0); !flood.Result().Run.Truncated || len(flood.Result().Run.Stdout) > 1<<20+1<<10 {
		t.Errorf("got %v", flood)
	}
	c.WantSandboxes(3, 0)
}

func TestModalRunLandsNothingAfterAFailureOrALink(t *testing.T) {
	c := rig.NewCloud(t)
	c.Run("doctor").Exits(0)
	workspace, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
	for script, status := range map[string]int{"touch made; exit 1": 1, "touch made; ln -s /workspace/made /out/link": 126, "touch made; mkfifo pipe": 126} {
		reply := c.Run("run", "cloud", "--workspace", workspace, "--apply", "--out", out, "--json", "--shell", "--", script).Exits(status)
		applied, _ := os.ReadDir(workspace)
		pulled, _ := os.ReadDir(out)
		if len(applied)+len(pulled) > 0 || reply.Result().Run.Denied {
			t.Errorf("%v and %v landed from %v", applied, pulled, reply)
		}
	}
	c.WantSandboxes(3, 0)
}

func TestModalRunPassesASecretOrAHostButNeverBoth(t *testing.T) {
	c := rig.NewCloud(t, "manifest.secrets=named-env", "manifest.network=allowlist")
	c.Env = append(c.Env, secrettest.Start(t).Env()...)
	value := rand.Text()
	c.StoreSecret("WORD", value)
	c.Write("policy.toml", "version = 1\n[run]\ntool_hosts = ['a.example', 'a.example:22']\n")
	c.Run("doctor").Exits(0)

	c.Run("run", "cloud", "--secret", "WORD", "--allow-host", "a.example", "--json", "--", "true").Fails(126, report.PolicyDenied)
	c.Run("run", "cloud", "--allow-host", "a.example:22", "--json", "--", "true").Says("port 443").Fails(126, report.PolicyDenied)
	c.WantSandboxes(0, 0)

	c.Run("run", "cloud", "--secret", "WORD", "--shell", "--", `echo "is $WORD"`).Exits(0).Says("is [REDACTED]").Omits(value)
	c.WantNowhereOnDisk(value)
	c.Run("run", "cloud", "--allow-host", "a.example", "--", "true").Exits(0)
	if network := c.Service.Sandboxes()[1].Request.GetDefinition().GetNetworkAccess(); !slices.Equal(network.GetAllowedDomains(), []string{"a.example"}) {
		t.Errorf("got %v", network)
	}
}

func TestModalRunInterruptEndsItsSandbox(t *testing.T) {
	c := rig.NewCloud(t)
	c.Run("doctor").Exits(0)
	running := c.StalledAt("TaskExecWait", false, "run", "cloud", "--json", "--", "sleep", "60")
	running.Process.Signal(os.Interrupt)
	running.Reply().Fails(130, report.Interrupted)
	c.WantSandboxes(1, 0)
}
