//go:build unix

package dockerlane

import (
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/targets"
)

func argumentsUnder(t *testing.T, securityOptions ...string) string {
	c := &conn{target: targets.Target{Backend: targets.Docker}, info: daemonInfo{SecurityOptions: securityOptions}}
	job, err := sandbox.Prepare(c.label, c.target, lane.Command{
		Argv: []string{"true"}, Timeout: time.Second, Workspace: t.TempDir(), Mounts: []mounts.Folder{{Named: "/opt/tools", Real: "/opt/tools"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer job.Finish(lane.Exit{}, nil)
	return strings.Join(c.arguments(job), " ")
}

func TestSeccompIsTurnedOnWhereTheDaemonHasItOff(t *testing.T) {
	const builtin = "--security-opt seccomp=builtin"
	if !strings.Contains(argumentsUnder(t, "name=seccomp,profile=unconfined"), builtin) {
		t.Error("Docker Desktop would run without a filter")
	}
	if strings.Contains(argumentsUnder(t, "name=seccomp,profile=/etc/strict.json"), builtin) {
		t.Error("the daemon's own profile is replaced")
	}
}

func TestSELinuxLabelsOnlyOurOwnFolders(t *testing.T) {
	args := argumentsUnder(t, "name=selinux")
	if !strings.Contains(args, ":/workspace:rw,Z") || !strings.Contains(args, "source=/opt/tools,target=/opt/tools,readonly=true") {
		t.Error(args)
	}
}

func TestPodmanIsKnownAgainDespiteItsNewID(t *testing.T) {
	identity := func(id, buildah string) string {
		return (&conn{info: daemonInfo{ID: id, Name: "laptop", BuildahVersion: buildah}}).Identity().Instance
	}
	if identity("a", "1.28") != identity("b", "1.28") || identity("a", "") == identity("b", "") {
		t.Error("only Docker's ID says which daemon it is")
	}
}

func TestTheStartCommandFitsTheSocket(t *testing.T) {
	for socket, want := range map[string]string{
		"/var/run/docker.sock":                 "sudo systemctl start docker",
		"/run/user/1000/docker.sock":           "systemctl --user start docker",
		"/run/user/1000/podman/podman.sock":    "systemctl --user start podman.socket",
		"/Users/me/.docker/run/docker.sock":    "docker desktop start",
		"/home/me/.docker/desktop/docker.sock": "docker desktop start",
	} {
		if got := startCommand(socket).Command; got != want {
			t.Errorf("%s: %s", socket, got)
		}
	}
}
