//go:build linux

package sandbox

import (
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/e2btest"
	"github.com/spark-remote/spark-remote/internal/testkit/jail"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunOnDocker(t *testing.T) {
	t.Parallel()
	daemon := dockertest.Start(t)
	for _, runtime := range []string{"runc", "runsc"} {
		t.Run(runtime, func(t *testing.T) {
			p := rig.ProjectOn(t, "docker", []string{"DOCKER_HOST=" + daemon.Host}, "image="+dockertest.Image, "runtime="+runtime, "manifest.network=allowlist", "manifest.secrets=named-env")
			p.Script("echo after >data.txt; sleep 60", "--apply", "--timeout", "1s").Fails(124, report.CommandTimeout)
			p.Untouched()

			p.Keep(map[string]string{"WANTED": "plain words"})
			dead := p.StartPaused(`[ "$WANTED" ] || exit`+pause, "--secret", "WANTED")
			if described := daemon.Docker("inspect", daemon.Docker("ps", "--quiet")); strings.Contains(described, "plain words") {
				t.Error("the daemon knows the secret")
			}
			dead.Process.Kill()
			dead.Wait()
			p.Run("cleanup", "box").Exits(0).Says("removed", "the folder of run "+dead.ID)
			p.LeftNothing()

			changesLand(p)
			artifactsComeBack(p)
			onlyTheGrantedHost(p)
			toolsAndCacheWork(p)
			if left := daemon.Docker("ps", "--all", "--quiet"); left != "" {
				t.Errorf("containers are left: %s", left)
			}
		})
	}
}

func TestRunOnPodman(t *testing.T) {
	t.Parallel()
	daemon := dockertest.StartPodman(t)
	p := rig.ProjectOn(t, "docker", []string{"DOCKER_HOST=" + daemon.Host}, "image="+dockertest.Image, "manifest.network=allowlist")
	p.Run("doctor", "box").Exits(0).Says("Podman")
	changesLand(p)
	artifactsComeBack(p)
	onlyTheGrantedHost(p)
	toolsAndCacheWork(p)
}

func TestRunOnTheModalStandIn(t *testing.T) {
	t.Parallel()
	modaltest.NeedSandboxes(t)
	service := modaltest.Start(t)
	p := rig.ProjectOn(t, "modal", service.Environ())
	p.Script("sleep 60", "--timeout", "1s").Fails(124, report.CommandTimeout)
	changesLand(p)
	artifactsComeBack(p)
	p.Run("set", "box", "cpu=0.5").Exits(0)
	p.Stdin = "piped"
	p.Script(`cat; echo " $MODE"`, "--doctor", "--stdin", "--env", "MODE=ci").Exits(0).Says("piped ci")
	created := len(service.Sandboxes())
	p.Run("set", "box", "manifest.privilege=non-root").Exits(0)
	p.Script("").Says("can't enforce").Fails(126, report.PolicyDenied)
	if len(service.Running()) > 0 || len(service.Sandboxes()) != created {
		t.Errorf("%d sandboxes run, of %d", len(service.Running()), len(service.Sandboxes()))
	}
}

func TestAWildcardOnModalIsJudgedWithItsParent(t *testing.T) {
	t.Parallel()
	p := rig.ProjectOn(t, "modal", modaltest.Start(t).Environ(), "manifest.network=allowlist")
	p.RunPolicy("tool_hosts", []string{"*.example.test"})
	p.Script("", "--dry-run", "--allow-host", "*.example.test").Says("(example.test is not among").Fails(126, report.ApprovalRequired)
}

func TestRunOnTheE2BStandIn(t *testing.T) {
	t.Parallel()
	jail.Need(t)
	service := e2btest.Start(t)
	p := rig.ProjectOn(t, "e2b", service.Environ())
	p.Run("smoke", "box").Exits(0).Says("that is its word")
	p.Script("sleep 60", "--timeout", "1s").Fails(124, report.CommandTimeout)
	changesLand(p)
	artifactsComeBack(p)

	killed := p.Start(p.Scripted("sleep 600")...)
	testenv.Eventually(t, "it has a sandbox", func() bool { return len(service.Running()) == 1 })
	killed.Process.Kill()
	killed.Wait()
	p.Run("doctor", "box").Exits(0).Says("dead runs left")
	p.Run("cleanup", "box").Exits(0)
	p.LeftNothing()
	if len(service.Running()) > 0 {
		t.Error("a sandbox still runs")
	}
}
