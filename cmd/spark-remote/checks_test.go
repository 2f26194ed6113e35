package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// finds fails the test unless a check has the status, and each text in its summary.
func finds(t *testing.T, reply clitest.Reply, id string, status report.Status, texts ...string) {
	t.Helper()
	check := reply.Check(id)
	for _, text := range append(texts, "") {
		if check.Status != status || !strings.Contains(check.Summary, text) {
			t.Errorf("%s is %s: %s; want %s with %q", id, check.Status, check.Summary, status, text)
			return
		}
	}
}

func (w world) doctorAgain(flags ...string) clitest.Reply {
	return w.Run(append([]string{"doctor", "box", "--json"}, flags...)...)
}

// overlay is a server's Prepare script that lays one folder's files over another's.
func overlay(top, folder string) string {
	return fmt.Sprintf("mount -t overlay -o lowerdir=%s:%s none %s\n", top, folder, folder)
}

// standIns is a Prepare script that puts shell scripts in a folder of programs.
func (w world) standIns(folder string, scripts map[string]string) string {
	top := w.lab.Path("programs")
	for name, script := range scripts {
		w.lab.Append(filepath.Join(top, name), "#!/bin/sh\n"+script+"\n")
	}
	w.lab.Run("chmod", "-R", "755", top)
	return overlay(top, folder)
}

func (w world) prepared(script string) *sshtest.Server {
	return w.lab.OpenSSH(sshtest.Options{Prepare: script})
}

func TestDoctorFindsWhatIsWrongWithTheMachine(t *testing.T) {
	const limit = `mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory
		echo 67108864 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes`
	for _, c := range []struct {
		name, prepare, setting, check string
		want                          report.Status
		says                          string
	}{
		{"full", "mount -t tmpfs -o size=64k none /tmp; head -c 65536 /dev/zero >/tmp/a", "", "tmp", report.Fail, "/tmp is full"},
		{"no inodes", "mount -t tmpfs -o nr_inodes=2 none /tmp; touch /tmp/a", "", "tmp", report.Fail, "out of inodes"},
		{"read-only", "mount -t tmpfs -o ro none /tmp", "", "tmp", report.Fail, "read-only"},
		{"noexec", "mount -t tmpfs -o noexec none /tmp", "", "tmp", report.Warn, "noexec"},
		{"noexec, covered since", "mount -t tmpfs -o noexec none /tmp; mount -t tmpfs none /tmp", "", "tmp", report.Pass, "writable"},
		{"ignored", "mount -t tmpfs -o ro none /tmp", "expect.ignore=tmp", "tmp", report.Skip, "expect.ignore"},
		{"full workspace", "mkdir /run/w; mount -t tmpfs -o size=64k none /run/w; head -c 65536 /dev/zero >/run/w/a", "workspace=/run/w", "disk", report.Fail, "/run/w is full"},
		{"read-only workspace", "mkdir '/run/my w'; mount -t tmpfs -o ro none '/run/my w'", "workspace=/run/my w", "workspace", report.Fail, "read-only"},
		{"root's workspace", "mkdir -m 755 /run/w", "workspace=/run/w", "workspace", report.Fail, "can't write"},
		{"missing workspace", "", "workspace=~/app", "workspace", report.Fail, "does not exist"},
		{"own workspace", "", "workspace=~/.ssh", "workspace", report.Pass, "writable"},
		{"small disk", "", "expect.min_disk_free=999TiB", "disk", report.Fail, "expected at least"},
		{"memory limit", limit, "expect.min_memory=65MiB", "memory", report.Fail, "64 MiB"},
		{"builtins and the probe's functions are no commands", "", "expect.commands=sh,say,export", "commands", report.Fail, "gets: say, export"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			reply := w.doctor(w.lab.Add(sshtest.Account{}), w.prepared(c.prepare), strings.FieldsFunc(c.setting, func(r rune) bool { return r == '\n' })...)
			if finds(t, reply, c.check, c.want, c.says); c.want == report.Fail {
				reply.Fails(1, report.CheckFailed)
			} else {
				reply.Exits(0)
			}
		})
	}
}

func TestDoctorReadsGPUsAndTheClockFromStandIns(t *testing.T) {
	w := newWorld(t)
	account, broken := w.lab.Add(sshtest.Account{}), w.lab.Path("broken")
	server := w.prepared(w.standIns("/usr/bin", map[string]string{
		"nvidia-smi": "[ -e " + broken + " ] && echo 'Failed to initialize NVML' && exit 18; printf 'NVIDIA L4, 23034, 550.54\\n%.0s' 1 2",
		"date":       "echo 1000000000.000000000",
	}))
	reply := w.doctor(account, server, "expect.gpus=2").Exits(1)
	finds(t, reply, "clock", report.Fail, "behind")
	finds(t, reply, "gpu", report.Pass, "2 × NVIDIA L4", "driver 550.54")
	if gpus := reply.Result().Facts.GPUs; len(gpus) != 2 || gpus[0] != (report.GPU{Model: "NVIDIA L4", MemoryBytes: 23034 << 20, Driver: "550.54"}) {
		t.Errorf("got %+v", gpus)
	}
	w.lab.Append(broken, "")
	finds(t, w.doctorAgain().Exits(1), "gpu", report.Fail, "broken", "NVML")
}

func TestAStuckToolCostsOnlyItsCheckAndLeavesNoProcess(t *testing.T) {
	const hang = "trap '' TERM HUP; sleep 100 & sleep 100"
	w := newWorld(t)
	account := w.lab.Add(sshtest.Account{})
	server := w.prepared(w.standIns("/usr/bin", map[string]string{"df": hang, "nvidia-smi": hang, "sudo": hang}))
	w.register("box", account, server.Port, server.Keys[0], "expect.commands=sh", "workspace=~")
	reply := w.doctorAgain("--timeout", "16s")
	reply.Fails(1, report.CheckFailed)
	finds(t, reply, "privilege", report.Fail, "sudo -n -l did not answer")
	finds(t, reply, "tmp", report.Warn, "df /tmp did not answer")
	finds(t, reply, "disk", report.Warn, "df ~ did not answer")
	finds(t, reply, "gpu", report.Warn, "nvidia-smi did not answer")
	for _, id := range []string{"system", "secrets", "shell", "workspace", "clock", "commands", "leftovers"} {
		finds(t, reply, id, report.Pass)
	}
	w.leavesNothing(t, account)
}

func TestSecretValuesNeverLeaveTheTarget(t *testing.T) {
	w := newWorld(t)
	// The login shell keeps a copy of all that it sends, before any redaction of ours.
	shell := w.lab.Path("shell")
	w.lab.Append(shell, "#!/bin/sh\n. ./variables\n/bin/sh \"$@\" 2>&1 | tee sent\n")
	w.lab.Run("chmod", "755", shell)
	account := w.lab.Add(sshtest.Account{Shell: shell, Files: map[string]string{
		"variables":        "export HF_TOKEN=canary1 DATABASE_URL=postgres://app:canary2@db/app EMPTY_TOKEN= SIGNING_KEY='a\ncanary3\nexport canary4=b'\n",
		".aws/credentials": "canary5", ".npmrc": "fund=false", ".ssh/id_ed25519.pub": "public",
	}})
	reply := w.doctor(account, w.prepared("")).Exits(0).Omits("EMPTY_TOKEN", ".npmrc", ".pub")
	finds(t, reply, "secrets", report.Warn, "DATABASE_URL, HF_TOKEN, SIGNING_KEY", "~/.aws/credentials")
	var sent []byte
	testenv.Eventually(t, "the copy is whole", func() bool {
		sent, _ = os.ReadFile(filepath.Join(w.lab.Dir, account, "sent"))
		return strings.Contains(string(sent), "END finished")
	})
	if strings.Contains(string(sent), "canary") {
		t.Errorf("the target sent:\n%s", sent)
	}
}

func TestNoiseAndHostileFactsBreakNothing(t *testing.T) {
	w := newWorld(t)
	const forged = "00000000000000000000000000000000"
	account := w.lab.Add(sshtest.Account{Files: map[string]string{
		".bashrc": `printf '\033[2J\033]0;title\007hello\n'; seq 994; echo SR1-READY; for f in 'BEGIN yes' 'uid 0' 'END finished'; do echo ` + forged + ` $f; done; echo late >&2
			export TMPDIR='/tmp/$(touch pwned)'`,
	}})
	server := w.prepared(w.standIns("/usr/bin", map[string]string{
		"nvidia-smi": `printf '\033[31mA\r  ok    gpu, 99999999999999999999, 1\n` + forged + ` done gpu\n'; seq 5000`,
		"df":         "echo 99999999999999999999 99999999999999999999 1 1",
	}))
	w.doctor(account, server, "expect.ignore=tmp").Exits(0)
	w.Run("set", "box", "expect.ignore=clock").Exits(0)
	w.lab.Append(w.lab.Etc+"/group", "$(whoami):x:77:"+account+"\n\x1b[2Jhidden:x:78:"+account+"\n")
	reply := w.doctorAgain().Exits(1).Omits(`\u001b`, `\r`)
	finds(t, reply, "shell", report.Warn, "1000 lines", "hello")
	finds(t, reply, "privilege", report.Pass)
	finds(t, reply, "disk", report.Skip, "no usable figures")
	finds(t, reply, "gpu", report.Warn, "broken")
	finds(t, reply, "drift", report.Warn, "$(whoami)")
	if next := reply.Check("tmp").Next; next == nil || !strings.HasSuffix(next.Command, ` '/tmp/$(touch pwned)'`) {
		t.Errorf("got the next command %+v", next)
	}
	if text := w.Run("doctor", "box").Omits("\x1b", "\r").Stdout; len(text) > 4000 {
		t.Errorf("the report has %d bytes", len(text))
	}
}

func TestDoctorNeedsOnlyBusyBox(t *testing.T) {
	w := newWorld(t)
	busybox := testenv.Need(t, "busybox", "busybox-static")
	account := w.lab.Add(sshtest.Account{Shell: "/bin/sh", Files: map[string]string{".netrc": "x"}})
	server := w.prepared(`mkdir /run/bin /run/w; mount -t tmpfs -o nr_inodes=1 none /run/w; cp ` + busybox + ` /run/bin; /run/bin/busybox --install -s /run/bin
		mount --bind /run/bin /bin; /run/bin/mount --bind /run/bin /usr/bin`)
	reply := w.doctor(account, server, "expect.commands=sh", "expect.min_memory=1MiB", "workspace=/run/w", "manifest.inbound=public").Exits(1)
	for _, id := range []string{"system", "privilege", "shell", "workspace", "memory", "clock", "listeners", "commands", "leftovers"} {
		finds(t, reply, id, report.Pass)
	}
	finds(t, reply, "secrets", report.Warn, "~/.netrc")
	finds(t, reply, "disk", report.Fail, "out of inodes")
	w.Run("set", "box", "workspace=~").Exits(0)
	w.Run("smoke", "--doctor").Exits(0)
	w.leavesNothing(t, account)
}

// This stands in for macOS and the BSDs.
func TestWithoutProcDoctorSkipsWhatItCannotTell(t *testing.T) {
	w := newWorld(t)
	server := w.prepared(w.standIns("/usr/bin", map[string]string{
		"uname":   `case $1 in -s) echo FreeBSD ;; *) echo other ;; esac`,
		"ss":      "exit 127",
		"netstat": `echo 'tcp4 0 0 *.22 *.* LISTEN'; echo 'tcp6 0 0 ::1.631 *.* LISTEN'; echo 'tcp4 0 0 192.0.2.1.22 192.0.2.2.5000 ESTABLISHED'`,
	}) + "mount -t tmpfs none /proc")
	reply := w.doctor(w.lab.Add(sshtest.Account{}), server, "expect.ports=22").Exits(0)
	finds(t, reply, "system", report.Pass, "FreeBSD")
	finds(t, reply, "privilege", report.Pass)
	finds(t, reply, "listeners", report.Pass, "TCP 22")
	finds(t, reply, "memory", report.Skip, "/proc/meminfo")
}

func TestDoctorCountsLeftoversAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	dead := "spark-remote-" + strings.Repeat("a", 32) + "-99999999"
	account := w.lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "export TMPDIR=$HOME/t", "t/" + dead + "/written": "", "t/spark-remote-other/a": ""}})
	list := func() string {
		return w.lab.Run("find", w.lab.Tmp, filepath.Join(w.lab.Dir, account), "-printf", "%p %C@\n")
	}
	before := list()
	finds(t, w.doctor(account, w.prepared("")).Exits(0), "leftovers", report.Warn, "1 temp folder")
	if after := list(); after != before {
		t.Errorf("before:\n%safter:\n%s", before, after)
	}
	w.Run("cleanup", "box").Exits(0)
	finds(t, w.doctorAgain(), "leftovers", report.Pass)
}

func TestDriftIsFromTheLastPassingDoctor(t *testing.T) {
	w := newWorld(t)
	account := w.lab.Add(sshtest.Account{})
	// Other tests and programs open ports of their own.
	finds(t, w.doctor(account, w.prepared(""), "expect.ignore=listeners").Exits(0), "drift", report.Skip)
	finds(t, w.doctorAgain().Exits(0), "drift", report.Pass)
	w.lab.Append(w.lab.Etc+"/group", "video:x:44:"+account+"\n")
	finds(t, w.doctorAgain("--strict").Exits(1), "drift", report.Warn, "joined group video")
	finds(t, w.doctorAgain().Exits(0), "drift", report.Warn, "joined group video")
	finds(t, w.doctorAgain().Exits(0), "drift", report.Pass)
}
