//go:build linux

package guest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/guest"
	"github.com/spark-remote/spark-remote/report"
)

const (
	sleepingUnit = "[Service]\nExecStart=/bin/sleep infinity\n"
	wantedAtBoot = "[Install]\nWantedBy=multi-user.target\n"
)

func (h host) writeUnits(units map[string]string) {
	var script strings.Builder
	for name, text := range units {
		fmt.Fprintf(&script, "cat >'/etc/systemd/system/%s' <<'END'\n%sEND\n", name, text)
	}
	h.Root(script.String())
}

// An initScript is that of a daemon with a file for its process id, as Debian's packages write them.
const initScript = `#!/bin/sh
### BEGIN INIT INFO
# Provides: NAME
# Required-Start: NEEDS
# Default-Start: 2 3 4 5
# Default-Stop:
### END INIT INFO
. /lib/lsb/init-functions
case $1 in
start) start-stop-daemon -S -b -m -p /run/NAME.pid -x /bin/sleep -- infinity ;;
status) status_of_proc -p /run/NAME.pid /bin/sleep NAME ;;
esac
`

func (h host) writeInitScript(name, needs string) {
	h.Write("/etc/init.d/"+name, strings.NewReplacer("NAME", name, "NEEDS", needs).Replace(initScript))
	h.Root("chmod +x /etc/init.d/" + name)
}

func TestUnitsInManyStatesAgreeWithSystemctl(t *testing.T) {
	h := boot(t, guest.Systemd)
	h.writeUnits(map[string]string{
		"loop.service":     "[Service]\nExecStart=/bin/sh -c 'test -e /run/calm && exec sleep infinity; exit 1'\nRestart=always\nRestartSec=1\n[Unit]\nStartLimitIntervalSec=0\n",
		"broken.service":   "[Service]\nEnvironment=KEY=canary\nExecStart=/bin/sh -c 'exit 7' canary\n",
		"frozen.service":   sleepingUnit,
		"halted.service":   sleepingUnit,
		"idle.service":     sleepingUnit,
		"lazy.service":     sleepingUnit,
		"lazy.socket":      "[Socket]\nListenStream=127.0.0.1:7001\n",
		"each@.service":    sleepingUnit,
		"each.socket":      "[Socket]\nListenStream=127.0.0.1:7002\nAccept=yes\n",
		`odd\x2dn.service`: sleepingUnit,
		"rules.service":    "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n",
		"job.service":      "[Service]\nType=oneshot\nExecStart=/bin/true\n",
		"aside.target":     "[Unit]\nDescription=No boot reaches this\n",
		"stranded.service": sleepingUnit + "[Install]\nWantedBy=aside.target\n",
		"job.timer":        "[Timer]\nOnActiveSec=1d\n",
	})
	h.writeInitScript("alive", "")
	h.writeInitScript("dead", "")
	h.Write("/etc/systemd/user/bot.service", sleepingUnit+"[Install]\nWantedBy=default.target\n")
	h.Root(`systemctl -q --global enable bot; systemctl -q enable --now stranded
		systemctl start loop broken frozen halted lazy.socket each.socket 'odd\x2dn' rules job.timer job alive dead
		systemctl freeze frozen; systemctl kill -s STOP halted; kill -9 $(cat /run/dead.pid)
		kill -9 $(head -n 1 /var/lib/postgresql/*/main/postmaster.pid)`)
	h.Await("[ $(systemctl show --value -p NRestarts loop) -ge 4 ] && touch /run/calm && sleep 2 && systemctl -q is-active loop")
	h.Await("systemctl -q is-failed 'postgresql@*'")

	h.agrees("service", `systemctl -q is-active "$name"`,
		"nginx", "nginx.service", "NGINX", "ssh", "sshd", "redis", "alive", "broken", "idle", "ghost", `odd\x2dn`,
		"rules", "job.timer", "lazy.socket", "postgresql@15-main", "multi-user.target", "dev-mqueue.mount")
	// systemctl calls each of these active, or else one connection would start it.
	h.neither("service", map[string]string{
		"loop": "restart loop", "frozen": "frozen", "halted": "frozen", "dead": "no process",
		"postgresql": "its part postgresql@15-main.service is failed", "lazy": "lazy.socket", "each": "each.socket",
	})
	outcomes := h.expect(
		wanted{"service = 'dead', oneshot = true", ""}, wanted{"service = 'job', oneshot = true", ""},
		wanted{"service = 'broken', oneshot = true", "failed"},
		wanted{"service = 'nginx', min_age = '1s'", ""}, wanted{"service = 'alive', min_age = '1h'", "it has run for"},
		wanted{"service = 'bot', scope = 'user'", "linger is off"}, wanted{"service = 'stranded', enabled = false", ""},
	)
	if got := fmt.Sprint(outcomes[2].Details); !strings.Contains(got, "exit status 7") || strings.Contains(got, "canary") {
		t.Errorf("the evidence is %s", got)
	}
	h.Root("loginctl enable-linger deploy")
	h.expect(wanted{"service = 'bot', scope = 'user', enabled = true", ""})

	h.Root("systemctl thaw frozen; systemctl stop dbus.socket dbus.service; rm -f /run/dbus/system_bus_socket")
	if got := h.judge("service = 'ghost', absent = true")[0]; !strings.Contains(got.Summary, "D-Bus") {
		t.Errorf("with no D-Bus: %+v", got)
	}
}

// predictsReboot compares enabled, both ways, with what runs after a real reboot. All the services must run now.
func (h host) predictsReboot(runs string, names ...string) {
	h.t.Helper()
	var checks []string
	for _, name := range names {
		checks = append(checks, "service = '"+name+"', enabled = true", "service = '"+name+"', enabled = false")
	}
	outcomes := h.judge(checks...)
	h.Reboot()
	for i, started := range h.ask(runs, names) {
		on, off := outcomes[2*i], outcomes[2*i+1]
		if (on.Status == report.Pass) != started || (off.Status == report.Pass) == started {
			h.t.Errorf("%s: the boot started it: %v\n%s: %s\n%s: %s", names[i], started, on.Status, on.Summary, off.Status, off.Summary)
		}
	}
}

func TestEnabledSaysWhatSystemdStartsAtTheNextBoot(t *testing.T) {
	h := boot(t, guest.Systemd)
	units := map[string]string{
		"static.service":   sleepingUnit,
		"needed.service":   sleepingUnit,
		"needy.service":    "[Unit]\nWants=needed.service\n" + sleepingUnit + wantedAtBoot,
		"lazy.service":     sleepingUnit,
		"lazy.socket":      "[Socket]\nListenStream=127.0.0.1:7001\n[Install]\nWantedBy=sockets.target\n",
		"aside.target":     "[Unit]\nDescription=No boot reaches this\n",
		"stranded.service": sleepingUnit + "[Install]\nWantedBy=aside.target\n",
	}
	for _, name := range strings.Fields("plain off runtime typo masked deleted worker@") {
		units[name+".service"] = sleepingUnit + wantedAtBoot
	}
	h.writeUnits(units)
	h.writeInitScript("script", "")
	h.Root(`cd /etc/systemd/system; mv masked.service /lib/systemd/system; ln -s ../init.d/script /etc/rc3.d/S01script
		systemctl -q --no-reload enable plain needy typo masked deleted worker@a stranded lazy.socket
		systemctl -q enable --runtime runtime
		systemctl start lazy.socket plain off runtime typo masked deleted worker@a worker@b static needy stranded script
		systemctl start lazy; systemd-run -q -u transient sleep infinity
		sed -i s/ExecStart/ExecStrat/ typo.service; systemctl -q mask masked; rm deleted.service`)
	h.predictsReboot(`nc -z 127.0.0.1 7001; systemctl -q is-active "$name"`, strings.Fields(`plain off runtime typo masked
		deleted worker@a worker@b static needed stranded script transient dbus postgresql postgresql@15-main lazy`)...)
}

func TestOpenRCServicesInManyStates(t *testing.T) {
	h := boot(t, guest.OpenRC)
	for _, name := range strings.Fields("off dead idle needed") {
		h.writeInitScript(name, "")
	}
	h.writeInitScript("needy", "needed")
	h.Root(`rc-update -q add needy default; rc-update -q add dead default; openrc default
		rc-service -q off start; kill -9 $(cat /run/dead.pid)`)
	// Redis's script can tell its status only to root.
	h.agrees("service", `rc-service -q "${name%.service}" status`, "nginx", "nginx.service", "redis-server", "off", "idle", "ghost")
	h.Root("pkill -9 -x redis-server")
	h.neither("service", map[string]string{"dead": "no process", "redis-server": "no process"})
	h.predictsReboot(`rc-service -q "$name" status`, "nginx", "off", "needy", "needed")
}

func TestAHostPassesWhatItTaught(t *testing.T) {
	h := boot(t, guest.Systemd)
	h.writeUnits(map[string]string{
		"worker@.service": sleepingUnit + wantedAtBoot,
		"rules.service":   "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n" + wantedAtBoot,
		"lazy.service":    sleepingUnit,
		"lazy.socket":     "[Socket]\nListenStream=127.0.0.1:7001\n[Install]\nWantedBy=sockets.target\n",
		"byhand.service":  sleepingUnit + wantedAtBoot,
	})
	h.Write("/etc/systemd/user/bot.service", sleepingUnit+"[Install]\nWantedBy=default.target\n")
	h.Root(`systemctl -q --global enable bot; systemctl -q enable --now worker@a rules lazy.socket
		systemctl start byhand; loginctl enable-linger deploy`)
	profile := h.user.Run("learn", "box", "--timeout", "150s").Exits(0).Omits("byhand", "dbus", "getty").Says(
		`"nginx"`, `"worker@a"`, `"postgresql@15-main"`, `"rules"`, `"lazy.socket"`, `"dpkg-db-backup.timer"`, `"bot"`, "min_free").Stdout
	h.user.Write("profiles/seen.toml", profile)
	h.define("deploy", "use = ['seen', 'builtin/baseline']\n")
	checks := h.doctor().Result().Checks
	failed := slices.DeleteFunc(slices.Clone(checks), func(c report.Check) bool { return !c.Declared || c.Status == report.Pass })
	if len(checks) < 20 || len(failed) > 0 {
		t.Errorf("of %d checks, these did not pass: %+v", len(checks), failed)
	}
	h.Root("systemctl stop dbus.socket dbus.service")
	h.user.Run("learn", "box", "--timeout", "150s").Exits(1).Says("port = 80", "not whole")
}

func TestEnabledDoesNotPassOnUnitFilesThatSystemdHasNotRead(t *testing.T) {
	h := boot(t, guest.Systemd)
	units := map[string]string{
		"child.service": sleepingUnit, "idle.service": sleepingUnit,
		"parent.service": "[Unit]\nWants=child.service\n" + sleepingUnit + wantedAtBoot,
	}
	for _, name := range strings.Fields("plain edited amended masked") {
		units[name+".service"] = sleepingUnit + wantedAtBoot
	}
	h.writeUnits(units)
	h.Root(`cd /etc/systemd/system; mv masked.service /lib/systemd/system
		systemctl -q enable --now plain edited amended masked parent; systemctl start idle
		sed -i s/ExecStart/ExecStrat/ edited.service; sed -i s/child/idle/ parent.service; ln -s /dev/null masked.service
		mkdir amended.service.d; printf '[Service]\nExecStart=\n' >amended.service.d/a.conf`)
	const stale = "changed since systemd read them"
	on := func(name, want string) wanted { return wanted{"service = '" + name + "', enabled = true", want} }
	h.expect(on("plain", ""), on("nginx", ""), on("edited", stale), on("amended", stale), on("masked", stale), on("child", stale),
		wanted{"service = 'idle', enabled = false", stale}, wanted{"service = 'edited'", ""})

	// As systemd 255 does after any unit is enabled without a reload.
	h.Root("mkdir /opt/real; mv /usr/bin/systemctl /opt/real")
	h.Write("/usr/bin/systemctl", "#!/bin/sh\n/opt/real/systemctl \"$@\" | sed s/^NeedDaemonReload=no/NeedDaemonReload=yes/\n")
	h.Root("chmod 755 /usr/bin/systemctl")
	h.expect(on("plain", ""), on("edited", stale))

	h.Root("systemctl daemon-reload")
	h.expect(on("idle", ""), on("edited", "can't be loaded"), wanted{"service = 'child', enabled = false", ""})
	h.Root("ln -sf /lib/systemd/system/rescue.target /etc/systemd/system/default.target")
	h.expect(on("plain", stale))
}
