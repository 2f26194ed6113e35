//go:build linux

package check

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

const fullLogs = "mkdir /run/logs; mount -t tmpfs -o size=64k none /run/logs; head -c 65536 /dev/zero >/run/logs/access.log\n"

func TestOneFullFileSystemIsFoundAmongManyAndIsInEveryReport(t *testing.T) {
	w := rig.NewWorld(t)
	const many = "for i in $(seq 200); do mkdir /run/m$i; mount -t tmpfs none /run/m$i; done\n"
	rig.Finds(t, w.Doctor(w.Lab.Add(sshtest.Account{}), w.Prepared(many+fullLogs)).Exits(1),
		"filesystems", report.Fail, "/run/logs is full")
	doctorAgain(w, "--junit", w.Home+"/junit", "--report", "markdown="+w.Home+"/markdown", "--report", "html="+w.Home+"/html").Exits(1)
	for _, name := range []string{"junit", "markdown", "html"} {
		if text := w.Read(name); !strings.Contains(text, "/run/logs (tmpfs): 0 B free of 64 KiB") {
			t.Errorf("the %s report lacks the evidence:\n%s", name, text)
		}
	}
	w.Lab.Append(w.Home+"/targets/box.toml", "[[waive]]\ncheck = 'filesystems'\nuntil = 9999-01-01\nreason = 'known'\n")
	doctorAgain(w).Exits(0)
}

func TestMountsThatAreFullByDesignOrDeadStayQuiet(t *testing.T) {
	const (
		image   = fullLogs + "mount -o remount,ro /run/logs\n"
		covered = "mkdir /run/c; mount -t tmpfs none /run/c; mount --bind /run/logs /run/c\n"
		// Nobody ever reads this FUSE device, so whatever touches the mount waits.
		dead = "mkdir /run/dead; exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other dead /run/dead\n"
	)
	w := rig.NewWorld(t)
	// sshd closes what it inherits, so another process holds the device until the lab's folder is gone.
	hold := "(while [ -d " + w.Lab.Dir + " ]; do sleep 1; done) >/dev/null 2>&1 &\n"
	reply := w.Doctor(w.Lab.Add(sshtest.Account{}), w.Prepared(image+covered+dead+hold)).Exits(0)
	rig.Finds(t, reply, "filesystems", report.Pass)
	vitals := w.Run("probe", "run", "vitals", "box", "--json", "--timeout", "16s").Exits(0).Result().Vitals
	if !slices.Contains(vitals.Gaps, "network file systems: no answer in time") || len(vitals.Filesystems) == 0 {
		t.Errorf("got %+v", vitals)
	}
}

func TestTheNameOfAMountStaysText(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Prepared(`name=$(printf '/run/a 1\\b$(touch ran)\033[2J*\nx'); mkdir "$name"
		mount -t tmpfs -o nr_inodes=1 none "$name"`)
	reply := w.Doctor(w.Lab.Add(sshtest.Account{}), server).Exits(1).Omits(`\u001b`)
	rig.Finds(t, reply, "filesystems", report.Fail, `/run/a 1\b$(touch ran)`, "out of inodes")
}

func TestAKillForMemoryIsReportedOnce(t *testing.T) {
	w := rig.NewWorld(t)
	vmstat := w.LabFile("oom_kill 4\n")
	rig.Finds(t, w.Doctor(w.Lab.Add(sshtest.Account{}), w.Prepared("mount --bind "+vmstat+" /proc/vmstat")), "memory", report.Pass)
	os.WriteFile(vmstat, []byte("oom_kill 5\n"), 0o644)
	rig.Finds(t, doctorAgain(w), "memory", report.Warn, "a process was killed")
	rig.Finds(t, doctorAgain(w), "memory", report.Pass)
}

func TestAStuckSystemctlCostsOnlyItsCheck(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	server := w.Prepared("mkdir -p /run/systemd/system\n" + w.StandIns("/usr/bin", map[string]string{"systemctl": "sleep 100"}))
	w.Register("box", account, server.Port, server.Keys[0])
	reply := doctorAgain(w, "--timeout", "16s").Exits(0)
	rig.Finds(t, reply, "units", report.Warn, "systemctl did not answer")
	for _, id := range []string{"filesystems", "memory", "load"} {
		rig.Finds(t, reply, id, report.Pass)
	}
	w.LeavesNothing(t, account)
}

func TestADriverThatLacksAFieldStillAnswersTheOthers(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Prepared(w.StandIns("/usr/bin", map[string]string{"nvidia-smi": `case $1 in
		*=name,*) echo 'Tesla T4, 15360, 418.87' ;;
		*memory.free*) echo '0, 2048, 88' ;;
		*clocks_event_reasons*) echo '0, 0x0000000000000020' ;;
		*) echo 'Field is not a valid field to query.'; exit 2 ;;
		esac`}))
	reply := w.Doctor(w.Lab.Add(sshtest.Account{}), server).Exits(0)
	rig.Finds(t, reply, "gpu", report.Warn, "GPU 0 is slowed by heat")
	if gpu := reply.Check("gpu"); len(gpu.Measures) != 2 || !slices.Equal(gpu.Details, []string{"GPU 0: 2 GiB free, busy (88%)"}) {
		t.Errorf("got %+v", gpu)
	}
}

func TestVitalsRunUnderALockedKeyAndLeaveNoVerdict(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	account, server := w.Lab.Add(sshtest.Account{}), w.Prepared(fullLogs)
	w.Register("box", account, server.Port, server.Keys[0])
	w.LockKey(account, strings.NewReplacer())
	w.Run("probe", "run", "vitals", "box").Exits(0).Says("read-only", "/run/logs (tmpfs): 0 B free", "processes").Omits("READY")
	vitals := w.Run("probe", "run", "vitals", "box", "--json").Exits(0).Result().Vitals
	sshd := report.Listener{Address: fmt.Sprint("127.0.0.1:", server.Port), Account: "root"}
	if !slices.Equal(vitals.Listeners, []report.Listener{sshd}) || len(vitals.Processes) != 5 || vitals.Load == nil || vitals.Memory == nil {
		t.Errorf("got %+v", vitals)
	}
	w.Run("smoke", "box").Exits(3)
}
