//go:build linux

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/lane/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// onDocker is a user whose target "box" is on the daemon.
func onDocker(t testing.TB, daemon *dockertest.Daemon, runtime string, account *syscall.Credential) *clitest.User {
	t.Helper()
	u := clitest.New(t)
	if u.Env, u.Account = append(u.Env, "DOCKER_HOST="+daemon.Host), account; account != nil {
		os.Chown(u.UserHome, int(account.Uid), int(account.Gid))
	}
	u.Run("add", "box", "--backend", "docker", "--set", "image="+dockertest.Image, "--set", "runtime="+runtime).Exits(0)
	return u
}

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
	killMidRun(t, onDocker(t, daemon, "runc", nil), "5m")
	testenv.Eventually(t, "the reaper has removed it", func() bool { return daemon.Docker("ps", "--all", "--quiet") == "" })

	// Without --force, the reaper can't remove a container that runs.
	lanetest.DropOption(t, "docker", "--force", 0)
	for _, runtime := range []string{"runc", "runsc"} {
		t.Run("WithoutTheReaper/"+runtime, func(t *testing.T) {
			u := onDocker(t, daemon, runtime, nil)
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
	outsider := onDocker(t, daemon, "runc", &syscall.Credential{Uid: 61235, Gid: 61235})
	outsider.Run("doctor", "--json").Says("may not use Docker's socket").Fails(1, report.BackendUnavailable)

	for _, runtime := range []string{"runc", "runsc"} {
		u := onDocker(t, daemon, runtime, &syscall.Credential{Uid: 61235, Gid: 61235, Groups: []uint32{dockertest.Group}})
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

// BenchmarkSandbox gives the figures of docs/sandboxes.md. The peers only start
// true; a run is whole, with its gate, audit records, lease and confirmed cleanup.
func BenchmarkSandbox(b *testing.B) {
	against := func(b *testing.B, u *clitest.User, rounds int, peer runner) {
		u.Run("doctor").Exits(0)
		t := track{world: world{User: u}, b: b}
		laps := t.race(rounds, t.ours("run box -- true"), peer)
		b.ReportMetric(laps[0].clock-laps[1].clock, "ms-added")
		b.ReportMetric(laps[0].clock/laps[1].clock, "x-bare")
	}
	b.Run("local", func(b *testing.B) {
		bwrap, u := testenv.Need(b, "bwrap", "bubblewrap"), clitest.New(b)
		u.Run("add", "box", "--backend", "local").Exits(0)
		against(b, u, 101, func() *exec.Cmd {
			return exec.Command(bwrap, strings.Fields("--unshare-all --ro-bind / / --proc /proc --dev /dev true")...)
		})
	})
	for _, runtime := range []string{"runc", "runsc"} {
		b.Run(runtime, func(b *testing.B) {
			daemon := dockertest.Start(b)
			against(b, onDocker(b, daemon, runtime, nil), 21, func() *exec.Cmd {
				return daemon.Command("run", "--rm", "--network", "none", "--runtime", runtime, dockertest.Image, "true")
			})
		})
	}
}
