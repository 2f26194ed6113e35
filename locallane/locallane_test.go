//go:build linux

package locallane

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func newBox(t *testing.T) targets.Target {
	t.Helper()
	testenv.Need(t, "bwrap", "bubblewrap")
	testenv.Need(t, "busybox", "busybox-static")
	return targets.Target{Name: "box", Backend: targets.Local}
}

func script(text string) lane.Command { return lane.Command{Argv: []string{"sh", "-c", text}} }

func TestLane(t *testing.T) {
	box := newBox(t)
	t.Setenv("CALLERS_TOKEN", "must stay outside")
	lanetest.Run(t, New(), lanetest.Env(), box)
	lanetest.RunCommands(t, New(), lanetest.Env(), box)
	lanetest.RunBoundary(t, New(), lanetest.Env(), box)
}

func TestLaneAsAPlainUser(t *testing.T) {
	newBox(t)
	testenv.NeedRoot(t, "to become another user")
	// The folder of the test's binary is private, so the other account gets a copy.
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	copied := filepath.Join(sharedFolder(t), "locallane.test")
	if err := os.WriteFile(copied, self, 0o755); err != nil {
		t.Fatal(err)
	}
	again := exec.Command(copied, "-test.run", "^TestLane$", "-test.v")
	again.Dir, again.Env = "/", []string{"PATH=/usr/bin:/bin"}
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 61234, Gid: 61234}}
	if out, err := again.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestLane ") {
		t.Errorf("%v\n%s", err, out)
	}
}

// sharedFolder can be read by any account.
func sharedFolder(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "locallane-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	os.Chmod(folder, 0o755)
	return folder
}

func TestDoctorSeesEachLayerGo(t *testing.T) {
	for _, layer := range []struct {
		option string
		values int
		check  string
	}{{"--seccomp", 1, "syscalls"}, {"--remount-ro", 1, "filesystem"}, {"--size", 1, "scratch"}} {
		t.Run(layer.option, func(t *testing.T) {
			box := newBox(t)
			box.Scratch = 1 << 20
			lanetest.DropOption(t, "bwrap", layer.option, layer.values)
			if failed := lanetest.FailedChecks(t, New(), box); failed != layer.check {
				t.Errorf("failed %q, want %q", failed, layer.check)
			}
		})
	}
}

func TestNamespacesHoldWithoutSeccomp(t *testing.T) {
	box := newBox(t)
	lanetest.DropOption(t, "bwrap", "--seccomp", 1)
	_, out, err := lanetest.Try(t, New(), box, script(`exec 2>/dev/null; grep Seccomp: /proc/self/status
		busybox unshare -U true && echo nested; busybox mount -t tmpfs none /tmp && echo mounted
		for name in net pid ipc uts mnt user; do readlink /proc/self/ns/$name; done`))
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if err != nil || len(lines) != 7 {
		t.Fatalf("%v: %s", err, out)
	}
	for _, inside := range lines[1:] {
		name, _, _ := strings.Cut(inside, ":")
		if ours, err := os.Readlink("/proc/self/ns/" + name); err != nil || ours == inside {
			t.Errorf("%s is shared with this machine (%v)", inside, err)
		}
	}
}

func TestRootsSandboxIsNotRootOutside(t *testing.T) {
	box := newBox(t)
	testenv.NeedRoot(t, "to see what root's sandbox becomes")
	// Only an owner may open a file so, and /usr is root's.
	command := script(`: >made; for file in made /usr/bin/env; do dd if=$file iflag=noatime count=0 2>/dev/null && echo owns $file; done`)
	command.Workspace = t.TempDir()
	before, _ := os.Stat("/run")
	if _, out, err := lanetest.Try(t, New(), box, command); err != nil || out != "owns made\n" {
		t.Errorf("%v: %s", err, out)
	}
	if info, err := os.Stat(command.Workspace + "/made"); err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
		t.Errorf("the file was not given back: %v", err)
	}
	if after, _ := os.Stat("/run"); !os.SameFile(before, after) {
		t.Error("staging changed this process's /run")
	}
}

func TestAFloodOfEmptyFilesIsEnded(t *testing.T) {
	box := newBox(t)
	box.Scratch = 1 << 20
	for _, folder := range []string{"/tmp", "/dev/shm", "/workspace"} {
		command := script(`cd "$0"; for i in $(seq 400); do : >$i; done; sleep 30`)
		command.Argv, command.Workspace = append(command.Argv, folder), t.TempDir()
		if exit, out, err := lanetest.Try(t, New(), box, command); err != nil || exit.Cause != lane.CauseDisk {
			t.Errorf("%s: %+v, %v: %s", folder, exit, err, out)
		}
	}
}

func TestSharedPagesCountOnce(t *testing.T) {
	box := newBox(t)
	box.Memory = 96 << 20
	// Twelve forks of a shell that holds 12 MB.
	exit, out, err := lanetest.Try(t, New(), box, script(`big=$(head -c 12000000 /dev/zero | tr '\0' x)
		for i in $(seq 12); do (sleep 0.5; :) & done; wait`))
	if err != nil || exit != (lane.Exit{}) {
		t.Errorf("%+v, %v: %s", exit, err, out)
	}
}

func TestNothingRunsWithoutAWorkingBubblewrap(t *testing.T) {
	const current = `[ "$1" = --version ] && echo bubblewrap 0.11.0 && exit;`
	for _, c := range []struct{ bwrap, says string }{
		{"", "is not installed. It is optional"},
		{"echo bubblewrap 0.4.1", "needs 0.8 or later"},
		{"echo something else", "does not answer as bubblewrap does"},
		{current + "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "bubblewrap make a user namespace"},
		{current + "exit 0", "so nothing ran"},
	} {
		folder := sharedFolder(t)
		if t.Setenv("PATH", folder); c.bwrap != "" {
			os.WriteFile(folder+"/bwrap", []byte("#!/bin/sh\n"+c.bwrap), 0o755)
		}
		box := targets.Target{Name: "box", Backend: targets.Local}
		_, err := localLane{lanetest.Env()}.Open(t.Context(), lane.Spec{Target: box, RunID: state.NewID()})
		if err == nil {
			_, _, err = lanetest.Try(t, New(), box, script("true"))
		}
		if !fault.Is(err, report.BackendUnavailable) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func TestAppArmorIsNamedOnlyWhereItIsTheCause(t *testing.T) {
	for _, byAppArmor := range []bool{true, false} {
		err := noUserNamespace("denied", byAppArmor)
		if strings.Contains(err.Message, "AppArmor") != byAppArmor || strings.Contains(err.Next.Command, "apparmor_parser") != byAppArmor {
			t.Errorf("got %#v", err)
		}
	}
}

func TestAPartOfACoreIsRefused(t *testing.T) {
	_, err := localLane{lanetest.Env()}.Open(t.Context(), lane.Spec{Target: targets.Target{Name: "box", CPU: 0.5}})
	if !fault.Is(err, report.PolicyDenied) || !strings.HasSuffix(fault.From(err).Next.Command, "set box cpu=1") {
		t.Errorf("got %#v", err)
	}
}

func TestSearchPathKeepsOnlyWhatExistsInside(t *testing.T) {
	got := filepath.SplitList(searchPath("/home/ada/bin:.::/usr/local/go/bin/:/usr/../root:/usr/bin"))
	if want := []string{"/usr/local/go/bin", "/usr/bin", "/usr/local/bin", "/bin"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
