//go:build linux

package check

import (
	"crypto/sha256"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/released"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/probes"
)

// lockToReleasedProbe gives the account a line that allows only the released script, with the released questions.
func lockToReleasedProbe(w rig.World, t *testing.T, account string, all []expectation) {
	var tables []string
	for i, e := range all {
		tables = append(tables, e.check+fmt.Sprintf("name = 'c%d'\n", i))
	}
	w.Declare(tables...)
	file, err := tomlfile.Decode("box.toml", []byte(strings.Join(tables, "")), 1, &struct {
		Check tomlfile.Unread `toml:"check"`
	}{})
	if err != nil {
		t.Fatal(err)
	}
	checks, err := declared.ReadChecks(file, "")
	if err != nil {
		t.Fatal(err)
	}
	digest := func(q declared.Questions) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(q.Input))) }
	probe, _ := probes.Lookup("declared")
	w.LockKey(account, strings.NewReplacer(
		probe.SHA256(), released.Before(probe)[0].SHA256, digest(declared.Ask(checks)), digest(declared.AskReleased(checks))))
}

func TestTheReleasedProbePassesOnlyWhatItCanSeeOfAHost(t *testing.T) {
	const cannotTell = "locked to an earlier probe"
	w := rig.NewWorld(t)
	account, open := w.Lab.Add(sshtest.Account{Groups: []string{"video"}}), sshtest.Listen(t, func(net.Conn) {})
	// This directory service folds the case of one name.
	getent := w.Lab.Path("getent")
	w.Lab.Run("cp", "/usr/bin/getent", getent)
	w.Box(account, w.Prepared(w.StandIns("/usr/bin", map[string]string{
		"getent": "exec " + getent + ` $(echo "$@" | sed s/Video/video/)`,
	})))
	all := []expectation{
		passes("port", open, "address", "127.0.0.1"), passes("port", sshtest.FreePort(t), "absent", true),
		passes("package", "openssh-server", "version", ">=8"),
		passes("user", account, "groups", "video"), fails(cannotTell, "user", "ghost", "absent", true),
		passes("mount", "/run", "type", "tmpfs"), passes("sysctl", "kernel.ostype", "value", "Linux"),
		fails("expected >=99.8", "package", "openssh-server", "version", ">=99.8"),
		fails(cannotTell, "port", open, "owner", "root"), fails(cannotTell, "user", "root", "home", "/root"),
		fails(cannotTell, "process", "sshd", "args", "sshd"), fails(cannotTell, "process", "sshd", "owner", "root"),
		fails(cannotTell, "process", "telnetd", "absent", true), fails(cannotTell, "package", "telnetd", "absent", true),
		fails(cannotTell, "group", "Video", "absent", true), fails(cannotTell, "mount", "/var/run", "absent", true),
		fails(cannotTell, "mount", "/run", "min_free", "1KiB"), fails(cannotTell, "mount", "/run", "source", "none"),
		fails(cannotTell, "sysctl", "net.ipv4.conf.eth0/7.forwarding", "absent", true),
		fails(cannotTell, "sysctl", "kernel.osrelease", "pending_reboot", false),
	}
	lockToReleasedProbe(w, t, account, all)
	expect(w, t, all...).Says("authorize box")
}
