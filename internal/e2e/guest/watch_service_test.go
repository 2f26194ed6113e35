//go:build linux

package guest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/testkit/guest"
)

// buildDeb returns the path of the package that a release would have.
func buildDeb(t *testing.T) string {
	dist := t.TempDir()
	release := exec.Command("go", "run", "./internal/release", "-out", dist, "linux/amd64")
	release.Dir = "../../.."
	out, err := release.CombinedOutput()
	debs, _ := filepath.Glob(dist + "/*.deb")
	if err != nil || len(debs) != 1 {
		t.Fatalf("the release made %q: %v\n%s", debs, err, out)
	}
	return debs[0]
}

func (h host) upload(from, to string) {
	scp := exec.Command("scp", "-F", "none", "-i", h.Key, "-o", "BatchMode=yes", "-o", "IdentityAgent=none",
		"-o", "UserKnownHostsFile="+h.user.Home+"/known_hosts", "-P", fmt.Sprint(h.Port), from, "root@127.0.0.1:"+to)
	if out, err := scp.CombinedOutput(); err != nil {
		h.t.Fatalf("scp: %v\n%s", err, out)
	}
}

// documentedSteps returns the commands of the first example under a heading of the manual.
func documentedSteps(t *testing.T, heading string) []string {
	manual, _ := os.ReadFile("../../../docs/monitoring.md")
	_, section, _ := strings.Cut(string(manual), "\n## "+heading+"\n")
	_, example, _ := strings.Cut(section, "```console\n")
	steps, _, found := strings.Cut(example, "\n```")
	if !found {
		t.Fatalf("the manual has no example under %q", heading)
	}
	return strings.Split(steps, "\n")
}

func TestThePackagedWatchRunsAsTheManualSays(t *testing.T) {
	h := boot(t, guest.Systemd)
	deb := buildDeb(t)
	defer func() {
		if t.Failed() {
			t.Log(h.Root("journalctl -n 40 -u 'spark-remote-watch*' || true"))
		}
	}()
	h.upload(deb, "/root/spark-remote.deb")
	h.Root("dpkg -i /root/spark-remote.deb")
	if state := h.Root("systemctl show --value -p ActiveState -p UnitFileState spark-remote-watch"); state != "inactive\ndisabled" {
		t.Errorf("after the install, the unit is %q", state)
	}

	// The longer timeout is for the emulation.
	forThisGuest := strings.NewReplacer("web.example.com", "127.0.0.1",
		"SHA256:...", ssh.FingerprintSHA256(h.HostKey)+" --set connect_timeout=2m")
	for _, step := range documentedSteps(t, "As a service") {
		switch step = forThisGuest.Replace(step); {
		case strings.Contains(step, "authorize web"):
			h.Root("{ " + step + "\n} >/home/deploy/.ssh/authorized_keys")
		case strings.HasPrefix(step, "curl"):
			h.Await(step + ` | grep -F 'spark_remote_check_status{check="privilege",target="web"} 0'`)
		default:
			h.Root(step)
		}
	}
	h.Root("sudo -u spark-remote spark-remote audit verify")
	h.Root("test -s /var/lib/spark-remote/.spark-remote/state/doctors/web.json")
	// The threshold is in tenths, on systemd's scale of exposure from 0 to 10.
	h.Root("systemd-analyze security --threshold=20 spark-remote-watch")

	const mainPID = "systemctl show --value -p MainPID spark-remote-watch"
	pid := h.Root(mainPID)
	writable := h.Root(`nsenter --mount --target ` + pid + ` setpriv --reuid spark-remote sh -c '
		cd /var/lib/spark-remote; find .ssh .spark-remote -maxdepth 1 -writable'`)
	if writable != ".spark-remote/state" {
		t.Errorf("the service can write %q", writable)
	}

	h.Root("dpkg -i /root/spark-remote.deb")
	if now := h.Root(mainPID); now == pid || now == "0" {
		t.Errorf("an upgrade turned the process %s into %s", pid, now)
	}

	h.Root("systemctl disable --now spark-remote-watch")
	h.Root("bash -c '" + documentedSteps(t, "Past one machine")[0] + "'")
	const shards = "curl -sS --fail --fail-early 'http://127.0.0.1:947[1-4]/metrics' >/root/metrics"
	h.Await(shards + ` && [ "$(grep -c '^spark_remote_ready{target="web"}' /root/metrics)" = 1 ]`)

	h.Root("dpkg -r spark-remote")
	if left := h.Root("pgrep -u spark-remote -x spark-remote || true"); left != "" {
		t.Errorf("the removal left the processes %q", left)
	}
	h.Root("test -s /var/lib/spark-remote/.ssh/id_ed25519")
}
