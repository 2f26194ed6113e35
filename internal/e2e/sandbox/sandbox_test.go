//go:build linux

package sandbox

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// killMidRun kills the client once a command is under way that would take a minute.
func killMidRun(t *testing.T, u *clitest.User, timeout string) {
	t.Helper()
	u.Run("doctor").Exits(0)
	client := u.Command("run", "box", "--timeout", timeout, "--shell", "--", "echo under way; sleep 60")
	stdout, _ := client.StdoutPipe()
	if err := client.Start(); err != nil {
		t.Fatal(err)
	}
	defer client.Wait()
	defer client.Process.Kill()
	for lines := bufio.NewScanner(stdout); lines.Text() != "under way"; {
		if !lines.Scan() {
			t.Fatal("the command did not start")
		}
	}
}

func TestLocalSandboxDiesWithItsClient(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bwrap", "bubblewrap")
	u := clitest.New(t)
	u.Run("add", "box", "--backend", "local").Exits(0)
	killMidRun(t, u, "5m")
	testenv.Eventually(t, "the sandbox is gone", func() bool { return !strings.Contains(u.Run("cleanup", "--dry-run").Exits(0).Stdout, "process ") })
}

func TestContainerDiesWithItsClient(t *testing.T) {
	daemon := dockertest.Start(t)
	killMidRun(t, rig.OnDocker(t, daemon, "runc", nil), "5m")
	testenv.Eventually(t, "the reaper has removed it", func() bool { return daemon.Docker("ps", "--all", "--quiet") == "" })

	// Without --force, the reaper can't remove a container that runs.
	lanetest.DropOption(t, "docker", "--force", 0)
	for _, runtime := range []string{"runc", "runsc"} {
		t.Run("WithoutTheReaper/"+runtime, func(t *testing.T) {
			u := rig.OnDocker(t, daemon, runtime, nil)
			killMidRun(t, u, "5s")
			testenv.Eventually(t, "the supervisor has ended it", func() bool { return daemon.Docker("ps", "--quiet") == "" })
			left := daemon.Docker("ps", "--all", "--quiet")
			stranger := daemon.Docker("create", "--network", "none", dockertest.Image, "true")
			defer daemon.Docker("rm", stranger)
			if check := u.Run("doctor", "--json").Exits(0).Check("leftovers"); check.Status != report.Warn || left == "" || !strings.Contains(check.Summary, left) {
				t.Errorf("%q is left, and doctor says %+v", left, check)
			}
			u.Run("cleanup").Exits(0).Says("removed", left)
			if still := daemon.Docker("ps", "--all", "--quiet", "--no-trunc"); still != stranger {
				t.Errorf("after cleanup there are: %s", still)
			}
		})
	}
}

func TestDockerAsAPlainUser(t *testing.T) {
	t.Parallel()
	daemon := dockertest.Start(t)
	outsider := rig.OnDocker(t, daemon, "runc", &syscall.Credential{Uid: 61235, Gid: 61235})
	outsider.Run("doctor", "--json").Says("may not use Docker's socket").Fails(1, report.BackendUnavailable)

	for _, runtime := range []string{"runc", "runsc"} {
		u := rig.OnDocker(t, daemon, runtime, &syscall.Credential{Uid: 61235, Gid: 61235, Groups: []uint32{dockertest.Group}})
		if cleanup := u.Run("smoke", "--doctor", "--json").Exits(0).Says("uid 61235").Result().Cleanup; cleanup != report.Confirmed {
			t.Errorf("cleanup is %q", cleanup)
		}
		workspace := filepath.Join(u.UserHome, "work")
		os.Mkdir(workspace, 0o700)
		os.Chown(workspace, 61235, 61235)
		u.Run("run", "box", "--workspace", workspace, "--apply", "--shell", "--", "id -G >groups").Exits(0)
		if groups, err := os.ReadFile(workspace + "/groups"); string(groups) != "61235\n" {
			t.Errorf("%s: groups %q, %v", runtime, groups, err)
		}
	}
}
