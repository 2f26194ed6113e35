//go:build linux

package guest

import (
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/guest"
	"github.com/spark-remote/spark-remote/report"
)

// names fails the test unless a check has the status, and each text in its summary or its details.
func (h host) names(reply clitest.Reply, id string, status report.Status, texts ...string) {
	h.t.Helper()
	check := reply.Check(id)
	said := check.Summary + "\n" + strings.Join(check.Details, "\n")
	for _, text := range append(texts, "") {
		if check.Status != status || !strings.Contains(said, text) {
			h.t.Errorf("%s is %s: %s\nwant %s with %q", id, check.Status, said, status, text)
			return
		}
	}
}

// pasteFinds runs a check's next command as the account that it is meant for, and looks for a text in its output.
func (h host) pasteFinds(reply clitest.Reply, id, text string) {
	h.t.Helper()
	next, account := reply.Check(id).Next, "deploy"
	if next == nil {
		h.t.Fatalf("%s has no next command", id)
	}
	if strings.HasPrefix(next.Command, "sudo ") {
		account = "ops"
	}
	output, _ := h.Run(account, next.Command)
	if !strings.Contains(output, text) || strings.Contains(output, "not found") {
		h.t.Errorf("as %s, %s gave no %q:\n%s", account, next.Command, text, output)
	}
}

func TestOneDoctorNamesTenSicknesses(t *testing.T) {
	h := boot(t, guest.Systemd)
	h.Root("mount --bind /dev/null /proc/pressure/cpu") // An emulated CPU is starved by whatever else this machine does.
	healthy := h.doctor()
	for _, id := range []string{"privilege", "filesystems", "memory", "load", "units"} {
		h.names(healthy, id, report.Pass)
	}

	h.Write("/etc/polkit-1/rules.d/10-deploy.rules", `polkit.addRule(function(action, subject) {
		if (action.id == "org.freedesktop.systemd1.manage-units" && subject.user == "deploy") return polkit.Result.YES;
	});`)
	h.Root(`systemd-run -q -u loop -p Restart=always -p StartLimitIntervalSec=0 sh -c 'sleep 2; exit 1'
		systemd-run -q -u backup sh -c 'exit 3'
		kill -9 $(head -n 1 /var/lib/postgresql/*/main/postmaster.pid)
		mkdir /srv/logs /srv/mail /srv/data
		mount -t tmpfs -o size=1m none /srv/logs; head -c 1048576 /dev/zero >/srv/logs/access.log
		mount -t tmpfs -o nr_inodes=4 none /srv/mail; mkdir /srv/mail/queue; touch /srv/mail/queue/1 /srv/mail/queue/2
		mount -t tmpfs -o size=40m none /srv/data; head -c 40500000 /dev/zero >/srv/data/db
		systemd-run -q -u hog -p MemoryMax=8M -p MemorySwapMax=0 tail /dev/zero
		date -s '+2 minutes'; shutdown --no-wall -r +30; rm -f /run/nologin`)
	h.Await(`[ "$(systemctl show --value -p NRestarts loop)" -ge 3 ] && systemctl -q is-failed hog &&
		systemctl -q is-failed 'postgresql@*'`)
	h.Root("mount -o remount,errors=remount-ro /; echo test >/sys/fs/ext4/vda/trigger_fs_error")

	sick := h.doctor().Exits(1)
	h.names(sick, "privilege", report.Fail, "polkit lets deploy run systemd-run as root")
	h.names(sick, "filesystems", report.Fail, "/ has turned read-only after an error", "/srv/logs is full",
		"/srv/mail is out of inodes", "/srv/data has only")
	h.names(sick, "memory", report.Warn, "killed for memory since the last doctor")
	h.names(sick, "units", report.Fail, "a shutdown (reboot) is scheduled", "loop.service is restarting in a loop",
		"backup.service has failed", "exit status 3", "-main.service has failed", "oom-kill")
	h.names(sick, "clock", report.Fail, "ahead")
	h.pasteFinds(sick, "privilege", "10-deploy.rules")
	h.pasteFinds(sick, "filesystems", "EXT4-fs error")
	h.pasteFinds(sick, "memory", "(tail)")
	h.pasteFinds(sick, "units", "MODE=reboot")
	h.pasteFinds(sick, "clock", "UTC")
	h.user.Run("probe", "run", "vitals", "box", "--timeout", "150s").Exits(0).
		Says("backup.service: failed", "/srv/logs (tmpfs): 0 B free", "turned read-only", "127.0.0.1:6379", "redis")
}

func TestAnXFSThatHasShutDownFails(t *testing.T) {
	h := boot(t, guest.Systemd)
	h.Root("truncate -s 300m /root/xfs; mkfs.xfs -q /root/xfs; mount -o loop /root/xfs /mnt")
	h.names(h.doctor(), "filesystems", report.Pass)
	h.Root("xfs_io -x -c shutdown /mnt")
	sick := h.doctor().Exits(1)
	h.names(sick, "filesystems", report.Fail, "/mnt has shut down")
	h.pasteFinds(sick, "filesystems", "shutdown")
}

func TestNextCommandsWorkOnAMinimalHost(t *testing.T) {
	h := boot(t, guest.OpenRC)
	h.Root(`mkdir /srv/app /srv/mail; echo '97.00 95.00 80.00 9/99 1' >/run/loadavg
		mount --bind /run/loadavg /proc/loadavg
		mount -t tmpfs -o size=1m,mode=755 none /srv/app; mkdir /srv/app/work /srv/app/logs
		head -c 1048576 /dev/zero >/srv/app/logs/access.log`)
	h.define("deploy", "workspace = '/srv/app/work'\nexpect.gpus = 1\n")
	sick := h.doctor().Exits(1)
	h.names(sick, "units", report.Skip, "systemd does not run")
	h.pasteFinds(sick, "filesystems", "/srv/app/logs/access.log")
	h.pasteFinds(sick, "disk", "/srv/app/logs/access.log")
	h.pasteFinds(sick, "load", ") R")
	h.pasteFinds(sick, "gpu", "No NVIDIA device")
	h.pasteFinds(sick, "workspace", "")

	h.Root(`rm /srv/app/logs/access.log; mount -t tmpfs -o nr_inodes=4 none /srv/mail
		mkdir /srv/mail/queue; touch /srv/mail/queue/1 /srv/mail/queue/2; mount -t tmpfs -o ro none /tmp`)
	sick = h.doctor().Exits(1)
	h.names(sick, "workspace", report.Pass)
	h.pasteFinds(sick, "filesystems", "2 /srv/mail/queue")
	h.pasteFinds(sick, "tmp", "/tmp tmpfs ro")
}
