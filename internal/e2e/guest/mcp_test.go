//go:build linux

package guest

import (
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/guest"
)

func TestAnAgentWithALockedKeyFindsEachCauseInTwoCalls(t *testing.T) {
	h := boot(t, guest.Systemd)
	h.Write("/etc/systemd/system/shop.service", "[Service]\nExecStart=/bin/sh -c 'echo cannot reach the database; exit 7'\n")
	h.Root(`usermod -aG systemd-journal deploy
		echo 'workers 4' >/etc/shop.conf
		mkdir /srv/spool; mount -t tmpfs -o size=1m none /srv/spool`)
	h.define("deploy", `logs = ["shop"]
		check = [
			{port = 7001, owner = "deploy"}, {connect = "127.0.0.1:6379", speaks = "redis", timeout = "3s"},
			{file = "/etc/shop.conf"}, {sysctl = "vm.swappiness"},
		]`)
	h.Write("/home/deploy/.ssh/authorized_keys", h.user.Run("authorize", "box").Exits(0).Stdout)
	h.user.Run("diff", "box", "--timeout", "150s").Exits(0)

	h.Root(`systemctl start shop
		cat /dev/zero >/srv/spool/all || true
		systemd-run --uid=ops nc -lk 127.0.0.1 7001
		pkill -STOP redis-server
		echo 'workers 0' >/etc/shop.conf
		sysctl -w vm.swappiness=99`)
	h.Await("ss -ltn | grep :7001 && systemctl is-failed shop")

	agent := rig.ConnectAgent(t, h.user, "--read-only", "--timeout", "150s")
	_, doctor := agent.Call("doctor", `{"targets": ["box"]}`)
	_, logs := agent.Call("logs", `{"targets": ["box"]}`)
	_, diff := agent.Call("diff", `{"targets": ["box"], "since": "1s"}`)
	for _, sickness := range []struct{ name, reply, cause string }{
		{"a unit has failed", doctor, "shop"},
		{"the unit can't reach its database", logs, "cannot reach the database"},
		{"a file system is full", doctor, "/srv/spool"},
		{"a stranger holds the port", doctor, "ops"},
		{"Redis is frozen", doctor, "connect:127.0.0.1:6379"},
		{"a file was edited", diff, "/etc/shop.conf"},
		{"a sysctl was changed", diff, "60 → 99"},
	} {
		if !strings.Contains(sickness.reply, sickness.cause) {
			t.Errorf("%s, but the reply lacks %q:\n%s", sickness.name, sickness.cause, sickness.reply)
		}
	}
	if strings.Contains(doctor, "ask a person") {
		t.Errorf("a tool could have gone on:\n%s", doctor)
	}
	t.Log(doctor, logs, diff)

	h.Root("gpasswd -d deploy systemd-journal")
	if r, text := agent.Call("logs", `{"targets": ["box"]}`); r.OK || !strings.Contains(text, "could not look") {
		t.Errorf("a journal that may not be read gives:\n%s", text)
	}
}
