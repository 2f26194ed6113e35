//go:build linux

package check

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func doctorAgain(w rig.World, flags ...string) clitest.Reply {
	return w.Run(append([]string{"doctor", "box", "--json"}, flags...)...)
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
			w := rig.NewWorld(t)
			reply := w.Doctor(w.Lab.Add(sshtest.Account{}), w.Prepared(c.prepare), strings.FieldsFunc(c.setting, func(r rune) bool { return r == '\n' })...)
			if rig.Finds(t, reply, c.check, c.want, c.says); c.want == report.Fail {
				reply.Fails(1, report.CheckFailed)
			} else {
				reply.Exits(0)
			}
		})
	}
}

func TestDoctorReadsGPUsAndTheClockFromStandIns(t *testing.T) {
	w := rig.NewWorld(t)
	account, broken := w.Lab.Add(sshtest.Account{}), w.Lab.Path("broken")
	server := w.Prepared(w.StandIns("/usr/bin", map[string]string{
		"nvidia-smi": "[ -e " + broken + " ] && echo 'Failed to initialize NVML' && exit 18; printf 'NVIDIA L4, 23034, 550.54\\n%.0s' 1 2",
		"date":       "echo 1000000000.000000000",
	}))
	reply := w.Doctor(account, server, "expect.gpus=2").Exits(1)
	rig.Finds(t, reply, "clock", report.Fail, "behind")
	rig.Finds(t, reply, "gpu", report.Pass, "2 × NVIDIA L4", "driver 550.54")
	if gpus := reply.Result().Facts.GPUs; len(gpus) != 2 || gpus[0] != (report.GPU{Model: "NVIDIA L4", MemoryBytes: 23034 << 20, Driver: "550.54"}) {
		t.Errorf("got %+v", gpus)
	}
	w.Lab.Append(broken, "")
	rig.Finds(t, doctorAgain(w).Exits(1), "gpu", report.Fail, "broken", "NVML")
}

func TestAStuckToolCostsOnlyItsCheckAndLeavesNoProcess(t *testing.T) {
	const hang = "trap '' TERM HUP; sleep 100 & sleep 100"
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	server := w.Prepared(w.StandIns("/usr/bin", map[string]string{"df": hang, "nvidia-smi": hang, "sudo": hang}))
	w.Register("box", account, server.Port, server.Keys[0], "expect.commands=sh", "workspace=~")
	reply := doctorAgain(w, "--timeout", "16s")
	reply.Fails(1, report.CheckFailed)
	rig.Finds(t, reply, "privilege", report.Fail, "sudo -n -l did not answer")
	rig.Finds(t, reply, "tmp", report.Warn, "df /tmp did not answer")
	rig.Finds(t, reply, "disk", report.Warn, "df ~ did not answer")
	rig.Finds(t, reply, "gpu", report.Warn, "nvidia-smi did not answer")
	for _, id := range []string{"system", "secrets", "shell", "workspace", "clock", "commands", "leftovers"} {
		rig.Finds(t, reply, id, report.Pass)
	}
	w.LeavesNothing(t, account)
}

func TestSecretValuesNeverLeaveTheTarget(t *testing.T) {
	w := rig.NewWorld(t)
	// The login shell keeps a copy of all that it sends, before any redaction of ours.
	shell := w.Lab.Path("shell")
	w.Lab.Append(shell, "#!/bin/sh\n. ./variables\n/bin/sh \"$@\" 2>&1 | tee sent\n")
	w.Lab.Run("chmod", "755", shell)
	account := w.Lab.Add(sshtest.Account{Shell: shell, Files: map[string]string{
		"variables":        "export HF_TOKEN=canary1 DATABASE_URL=postgres://app:canary2@db/app EMPTY_TOKEN= SIGNING_KEY='a\ncanary3\nexport canary4=b'\n",
		".aws/credentials": "canary5", ".npmrc": "fund=false", ".ssh/id_ed25519.pub": "public",
	}})
	reply := w.Doctor(account, w.Prepared("")).Exits(0).Omits("EMPTY_TOKEN", ".npmrc", ".pub")
	rig.Finds(t, reply, "secrets", report.Warn, "DATABASE_URL, HF_TOKEN, SIGNING_KEY", "~/.aws/credentials")
	var sent []byte
	testenv.Eventually(t, "the copy is whole", func() bool {
		sent, _ = os.ReadFile(filepath.Join(w.Lab.Dir, account, "sent"))
		return strings.Contains(string(sent), "END finished")
	})
	if strings.Contains(string(sent), "canary") {
		t.Errorf("the target sent:\n%s", sent)
	}
}

func TestNoiseAndHostileFactsBreakNothing(t *testing.T) {
	w := rig.NewWorld(t)
	const forged = "00000000000000000000000000000000"
	account := w.Lab.Add(sshtest.Account{Files: map[string]string{
		".bashrc": `printf '\033[2J\033]0;title\007hello\n'; seq 994; echo SR1-READY; for f in 'BEGIN yes' 'uid 0' 'END finished'; do echo ` + forged + ` $f; done; echo late >&2
			export TMPDIR='/tmp/$(touch pwned)'`,
	}})
	server := w.Prepared(w.StandIns("/usr/bin", map[string]string{
		"nvidia-smi": `printf '\033[31mA\r  ok    gpu, 99999999999999999999, 1\n` + forged + ` done gpu\n'; seq 5000`,
		"df":         "echo 99999999999999999999 99999999999999999999 1 1",
	}))
	w.Doctor(account, server, "expect.ignore=tmp").Exits(0)
	w.Run("set", "box", "expect.ignore=clock").Exits(0)
	w.Lab.Append(w.Lab.Etc+"/group", "$(whoami):x:77:"+account+"\n\x1b[2Jhidden:x:78:"+account+"\n")
	reply := doctorAgain(w).Exits(1).Omits(`\u001b`, `\r`)
	rig.Finds(t, reply, "shell", report.Warn, "1000 lines", "hello")
	rig.Finds(t, reply, "privilege", report.Pass)
	rig.Finds(t, reply, "disk", report.Skip, "no usable figures")
	rig.Finds(t, reply, "gpu", report.Warn, "broken")
	rig.Finds(t, reply, "drift", report.Warn, "$(whoami)")
	if next := reply.Check("tmp").Next; next == nil || !strings.HasSuffix(next.Command, ` '/tmp/$(touch pwned)'`) {
		t.Errorf("got the next command %+v", next)
	}
	if text := w.Run("doctor", "box").Omits("\x1b", "\r").Stdout; len(text) > 4000 {
		t.Errorf("the report has %d bytes", len(text))
	}
}

func TestDoctorNeedsOnlyBusyBox(t *testing.T) {
	w := rig.NewWorld(t)
	busybox := testenv.Need(t, "busybox", "busybox-static")
	account := w.Lab.Add(sshtest.Account{Shell: "/bin/sh", Files: map[string]string{".netrc": "x"}})
	server := w.Prepared(`mkdir /run/bin /run/w; mount -t tmpfs -o nr_inodes=1 none /run/w; cp ` + busybox + ` /run/bin; /run/bin/busybox --install -s /run/bin
		mount --bind /run/bin /bin; /run/bin/mount --bind /run/bin /usr/bin`)
	reply := w.Doctor(account, server, "expect.commands=sh", "expect.min_memory=1MiB", "workspace=/run/w", "manifest.inbound=public").Exits(1)
	for _, id := range []string{"system", "privilege", "shell", "workspace", "memory", "load", "clock", "listeners", "commands", "leftovers"} {
		rig.Finds(t, reply, id, report.Pass)
	}
	rig.Finds(t, reply, "secrets", report.Warn, "~/.netrc")
	rig.Finds(t, reply, "disk", report.Fail, "out of inodes")
	rig.Finds(t, reply, "filesystems", report.Fail, "/run/w is out of inodes")
	w.Run("set", "box", "workspace=~", "expect.ignore=filesystems").Exits(0)
	w.Run("smoke", "--doctor").Exits(0)
	w.LeavesNothing(t, account)
}

// This stands in for macOS and the BSDs.
func TestWithoutProcDoctorSkipsWhatItCannotTell(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Prepared(w.StandIns("/usr/bin", map[string]string{
		"uname":   `case $1 in -s) echo FreeBSD ;; *) echo other ;; esac`,
		"ss":      "exit 127",
		"netstat": `echo 'tcp4 0 0 *.22 *.* LISTEN'; echo 'tcp6 0 0 ::1.631 *.* LISTEN'; echo 'tcp4 0 0 192.0.2.1.22 192.0.2.2.5000 ESTABLISHED'`,
	}) + "mount -t tmpfs none /proc")
	reply := w.Doctor(w.Lab.Add(sshtest.Account{}), server, "expect.ports=22").Exits(0)
	rig.Finds(t, reply, "system", report.Pass, "FreeBSD")
	rig.Finds(t, reply, "privilege", report.Pass)
	rig.Finds(t, reply, "listeners", report.Pass, "TCP 22")
	rig.Finds(t, reply, "memory", report.Skip, "/proc/meminfo")
}

func TestDoctorCountsLeftoversAndChangesNothing(t *testing.T) {
	w := rig.NewWorld(t)
	dead := "spark-remote-" + strings.Repeat("a", 32) + "-99999999"
	account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "export TMPDIR=$HOME/t", "t/" + dead + "/written": "", "t/spark-remote-other/a": ""}})
	list := func() string {
		return w.Lab.Run("find", w.Lab.Tmp, filepath.Join(w.Lab.Dir, account), "-printf", "%p %C@\n")
	}
	before := list()
	rig.Finds(t, w.Doctor(account, w.Prepared("")).Exits(0), "leftovers", report.Warn, "1 temp folder")
	if after := list(); after != before {
		t.Errorf("before:\n%safter:\n%s", before, after)
	}
	w.Run("cleanup", "box").Exits(0)
	rig.Finds(t, doctorAgain(w), "leftovers", report.Pass)
}

func TestDriftIsFromTheLastPassingDoctor(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	// Other tests and programs open ports of their own.
	rig.Finds(t, w.Doctor(account, w.Prepared(""), "expect.ignore=listeners").Exits(0), "drift", report.Skip)
	rig.Finds(t, doctorAgain(w).Exits(0), "drift", report.Pass)
	w.Lab.Append(w.Lab.Etc+"/group", "video:x:44:"+account+"\n")
	rig.Finds(t, doctorAgain(w, "--strict").Exits(1), "drift", report.Warn, "joined group video")
	rig.Finds(t, doctorAgain(w).Exits(0), "drift", report.Warn, "joined group video")
	rig.Finds(t, doctorAgain(w).Exits(0), "drift", report.Pass)
}
