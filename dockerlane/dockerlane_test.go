//go:build linux

package dockerlane

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func TestLane(t *testing.T) {
	t.Setenv("DOCKER_HOST", dockertest.Start(t).Host)
	for _, runtime := range []string{"runc", gVisor} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			box := newBox()
			box.Runtime = runtime
			lanetest.Run(t, New(), lanetest.Env(), box)
			lanetest.RunCommands(t, New(), lanetest.Env(), box)
			lanetest.RunBoundary(t, New(), lanetest.Env(), box)
		})
	}
}

func TestLaneOnPodman(t *testing.T) {
	t.Setenv("DOCKER_HOST", dockertest.StartPodman(t).Host)
	command := script("true")
	command.Workspace = filepath.Join(t.TempDir(), "a,readonly")
	os.Mkdir(command.Workspace, 0o700)
	if _, _, err := lanetest.Try(t, New(), newBox(), command); err == nil || !strings.Contains(err.Error(), "because of a comma") {
		t.Errorf("a comma in a path gives %v", err)
	}
	defer func(usual string) { lanetest.OddName = usual }(lanetest.OddName)
	lanetest.OddName = "a b:é"
	lanetest.Run(t, New(), lanetest.Env(), newBox())
	lanetest.RunCommands(t, New(), lanetest.Env(), newBox())
	lanetest.RunBoundary(t, New(), lanetest.Env(), newBox())
}

func TestScratchIsWritableWhateverTheImagesTmpIs(t *testing.T) {
	docker, podman := dockertest.Start(t), dockertest.StartPodman(t)
	docker.ImportWithTmp("closed", 0o755)
	podman.ImportWithTmp("closed", 0o755)
	for _, c := range []struct{ name, host, runtime string }{
		{"runc", docker.Host, "runc"}, {"gVisor", docker.Host, gVisor}, {"Podman", podman.Host, "runc"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("DOCKER_HOST", c.host)
			box := newBox()
			box.Image, box.Runtime = "closed", c.runtime
			if exit, out, err := lanetest.Try(t, New(), box, script("echo x >/tmp/file")); err != nil || exit.Code != 0 {
				t.Errorf("got %+v, %q, %v", exit, out, err)
			}
		})
	}
}

func newBox() targets.Target {
	return targets.Target{Name: "box", Backend: targets.Docker, Image: dockertest.Image}
}

func script(text string) lane.Command { return lane.Command{Argv: []string{"sh", "-c", text}} }

func TestDoctorSeesEachLayerGo(t *testing.T) {
	t.Setenv("DOCKER_HOST", dockertest.Start(t).Host)
	for _, layer := range []struct {
		option string
		values int
		check  string
	}{
		{"--user", 1, "privilege"}, {"--cap-drop", 1, "privilege"}, {"--security-opt", 1, "syscalls"}, {"--read-only", 0, "filesystem"},
		{"--cpus", 1, "cpu"}, {"--pids-limit", 1, "processes"}, {"--tmpfs", 1, "scratch"},
	} {
		t.Run(layer.option, func(t *testing.T) {
			box := newBox()
			box.Scratch = 1 << 20
			lanetest.DropOption(t, "docker", layer.option, layer.values)
			if failed := lanetest.FailedChecks(t, New(), box); failed != layer.check {
				t.Errorf("failed %q, want %q", failed, layer.check)
			}
		})
	}
	t.Run("--runtime", func(t *testing.T) {
		box := newBox()
		box.Runtime = gVisor
		lanetest.DropOption(t, "docker", "--runtime", 1)
		if failed := lanetest.FailedChecks(t, New(), box); !strings.Contains(failed, "syscalls") {
			t.Errorf("runc passed for gVisor: only %q failed", failed)
		}
	})
}

func TestAnImageGrantsNothing(t *testing.T) {
	daemon := dockertest.Start(t)
	t.Setenv("DOCKER_HOST", daemon.Host)
	box := newBox()
	box.Image = "example.test:5000/team/pushy:1"
	daemon.Import(box.Image, "USER root", `ENTRYPOINT ["echo", "entrypoint"]`, "ENV HTTPS_PROXY=http://proxy.test", "ENV DB_PASSWORD=x")
	config := t.TempDir()
	os.WriteFile(config+"/config.json", []byte(`{"proxies": {"default": {"ftpProxy": "http://ada:password@proxy.test"}}}`), 0o600)
	t.Setenv("DOCKER_CONFIG", config)
	_, out, err := lanetest.Try(t, New(), box, script(`id -u; env | grep -i proxy; grep -ac password@ /proc/1/environ`))
	if err != nil || out != "65534\n0\n" {
		t.Errorf("%v: %s", err, out)
	}
	if failed := lanetest.FailedChecks(t, New(), box); failed != "secrets" {
		t.Errorf("failed %q", failed)
	}

	daemon.Import("volume", "VOLUME /data")
	empty := daemon.Command("import", "-", "empty")
	empty.Stdin = bytes.NewReader(make([]byte, 1024))
	if out, err := empty.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for image, says := range map[string]string{"volume": "declares a VOLUME (/data)", "absent": "never pulls", "empty": "has no /bin/sh"} {
		box.Image = image
		if _, out, err := lanetest.Try(t, New(), box, script("echo ran")); err == nil || !strings.Contains(err.Error(), says) || out != "" {
			t.Errorf("%s: got %v and %q", image, err, out)
		}
	}

	before := open(t, newBox()).Identity()
	daemon.Docker("tag", "volume", dockertest.Image)
	if open(t, newBox()).Identity().Instance == before.Instance {
		t.Error("another image under the same name has the same identity")
	}
}

func open(t *testing.T, target targets.Target) lane.Conn {
	t.Helper()
	conn, err := dockerLane{lanetest.Env()}.Open(t.Context(), lane.Spec{Target: target, RunID: state.NewID()})
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestNothingRunsWithoutDocker(t *testing.T) {
	testenv.Need(t, "docker", "docker.io")
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/absent")
	for _, says := range []string{"no Docker daemon listens", "Docker is not installed. It is optional"} {
		_, err := dockerLane{lanetest.Env()}.Open(t.Context(), lane.Spec{Target: newBox()})
		if !fault.Is(err, report.BackendUnavailable) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
		t.Setenv("PATH", t.TempDir())
	}
}

// findSocket connects to nothing.
func TestTheSocketIsFoundAsTheClientWould(t *testing.T) {
	client := testenv.Need(t, "docker", "docker.io")
	config := t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)
	t.Setenv("DOCKER_CONTEXT", "")
	t.Setenv("DOCKER_HOST", "")
	if out, err := exec.Command(client, "context", "create", "mine", "--docker", "host=unix://"+config+"/mine").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, c := range []struct{ host, context, file, want string }{
		{"", "", "not JSON", "/var/run/docker.sock"},
		{"", "", `{"currentContext": "mine"}`, config + "/mine"},
		{"", "mine", "{}", config + "/mine"},
		{"", "default", `{"currentContext": "mine"}`, "/var/run/docker.sock"},
		{"unix://" + config + "/given", "", `{"currentContext": "mine"}`, config + "/given"},
		{"", "absent", "{}", ""}, {"ssh://ada:password@build.test", "", "{}", ""}, {"build.test:2375", "", "{}", ""},
	} {
		t.Setenv("DOCKER_HOST", c.host)
		t.Setenv("DOCKER_CONTEXT", c.context)
		os.WriteFile(config+"/config.json", []byte(c.file), 0o600)
		got, err := findSocket(t.Context(), client)
		leaks := err != nil && strings.Contains(err.Error(), "password")
		if got != c.want || (err == nil) != (got != "") || leaks {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestADaemonThatCannotKeepAPromiseIsRefused(t *testing.T) {
	for change, says := range map[string]string{
		`{}`:                      "",
		`{"OSType": "windows"}`:   "Linux containers",
		`{"SecurityOptions": []}`: "seccomp off",
		`{"SecurityOptions": ["name=seccomp,profile=unconfined"]}`: "", // we ask for the built-in profile
		`{"SecurityOptions": ["name=seccomp", "name=userns"]}`:     "userns-remap",
		`{"SecurityOptions": ["name=seccomp", "name=rootless"]}`:   "uid 0 inside",
		`{"MemoryLimit": false}`:                                   "can't cap",
		`{"CpuCfsQuota": false}`:                                   "can't cap",
		`{"PidsLimit": false}`:                                     "can't cap",
		`{"Runtimes": null}`:                                       "gVisor is optional",
	} {
		c := &conn{target: targets.Target{Runtime: gVisor}, image: imageInfo{ID: "sha256:0"}}
		json.Unmarshal([]byte(`{"OSType": "linux", "SecurityOptions": ["name=seccomp,profile=builtin"], "Runtimes": {"runsc": {}},
			"MemoryLimit": true, "SwapLimit": true, "CpuCfsQuota": true, "PidsLimit": true}`), &c.info)
		json.Unmarshal([]byte(change), &c.info)
		if check := c.Checks()[0]; (check.Status == report.Pass) != (says == "") || !strings.Contains(check.Summary, says) {
			t.Errorf("%s: %+v", change, check)
		}
		// This runsc can't open a socket of the host.
		if _, err := c.Run(t.Context(), lane.Command{Proxy: "socket"}, lane.Streams{}); err == nil || !strings.Contains(err.Error(), cmp.Or(says, "--host-uds=open")) {
			t.Errorf("%s: %v", change, err)
		}
	}
}
