//go:build linux

package guest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/guest"
	"github.com/spark-remote/spark-remote/report"
)

// A shop is an app on a guest, with a standing approval.
type shop struct{ host }

const shopsPath = `path = "~/it's 100% $a"` + "\n"

func (s shop) describe(account, settings string) {
	s.define(account, "logs = ['spark-remote-shop']\ntags = ['prod']\n[manifest]\nfilesystem = 'host'\nnetwork = 'on'\n")
	s.user.Write("policy.toml", "version = 1\n[deploy]\npreapproved = ['shop:prod']\n")
	s.user.Write("apps/shop.toml", "version = 1\n"+settings)
	s.doctor().Exits(0)
}

func (s shop) arguments(script string) []string {
	dir := s.t.TempDir()
	os.WriteFile(dir+"/serve", []byte("#!/bin/sh\n"+script+"\n"), 0o755)
	return []string{"deploy", "shop", "box", "--from", dir, "--apply", "--json", "--timeout", "150s"}
}

func (s shop) deploy(script string, want report.DeployOutcome) clitest.Reply {
	s.t.Helper()
	reply := s.user.Run(s.arguments(script)...)
	if reply.Result().Deploy.Outcome != want {
		s.t.Fatalf("want %s from %v", want, reply)
	}
	return reply
}

// awaitOnly waits until the account's only long sleep is this one, and it has no login.
func (s shop) awaitOnly(account string, seconds int) {
	s.t.Helper()
	s.Await(fmt.Sprintf(`[ "$(pgrep -u %s -af '^sleep [0-9]{4}$' | cut -d' ' -f3)" = %d ] && ! pgrep -u %[1]s sshd`,
		account, seconds))
}

func TestBothRunnersOnABootedSystem(t *testing.T) {
	s := shop{boot(t, guest.Systemd)}
	const process = shopsPath + "runner = 'process'\nstart = ['serve']\n"
	const systemd = shopsPath + `runner = 'systemd'
start = ["serve", "%h $HOME \"a\" \\ ;", ";"]
env = {PLAIN = '%h $HOME "b"'}
env_file = 'shared/app.env'
shared = ['seen.txt']
`
	s.describe("deploy", process)
	s.deploy("exec sleep 1001", report.OutcomeDeployed)
	s.awaitOnly("deploy", 1001)

	s.Root("echo KillUserProcesses=yes >>/etc/systemd/logind.conf; systemctl restart systemd-logind")
	s.deploy("exec sleep 1002", report.OutcomeRefused).Says("KillUserProcesses")
	s.user.Write("apps/shop.toml", "version = 1\n"+systemd)
	s.deploy("exec sleep 1002", report.OutcomeRefused).Says("sudo loginctl enable-linger deploy", "env_file is missing")
	s.Root(`loginctl enable-linger deploy; cd /home/deploy; sed -i '1i umask 027' .bashrc
		echo 'SECRET="plum & jam"' >"$(echo it*)/shared/app.env"`)
	s.deploy(`printf '%s\n' "$@" "$PLAIN" "$SECRET" "$(umask)" >seen.txt; exec sleep 1002`, report.OutcomeDeployed)
	s.awaitOnly("deploy", 1002)
	const want = "%h $HOME \"a\" \\ ;\n;\n%h $HOME \"b\"\nplum & jam\n0027"
	if seen := strings.TrimSpace(s.Root("cat /home/deploy/it*/shared/seen.txt")); seen != want {
		t.Errorf("the app saw %q", seen)
	}
	s.deploy(`echo "no database at $SECRET"; sleep 0.5; exit 1`, report.OutcomeRolledBack).Says("no database at [REDACTED]")
	s.user.Run("probe", "run", "logs", "--timeout", "150s").Exits(0).Says("no database at [REDACTED]").Omits("plum")

	// logind ends the script with the login, long before the health check's time is up.
	s.user.Write("apps/shop.toml", "version = 1\nhealth = 'tcp://127.0.0.1:9'\nhealth_timeout = '10m'\n"+systemd)
	client := s.user.Start(s.arguments("exec sleep 1003")...)
	s.Await("pgrep -u deploy -fx 'sleep 1003'")
	client.Process.Kill()
	client.Reply()
	s.awaitOnly("deploy", 1002)
	s.Await("! ls /home/deploy/it*/.spark-remote-shop/pending")

	s.Root("sync")
	s.Reboot()
	s.awaitOnly("deploy", 1002)
	s.Root("for _ in 1 2; do until pkill -KILL -u deploy -fx 'sleep 1002'; do sleep 0.5; done; sleep 1; done")
	s.awaitOnly("deploy", 1002)
	s.user.Run("releases", "shop", "box", "--timeout", "150s").Exits(0).Says("crash loop")

	s.user.Write("apps/shop.toml", "version = 1\npath = '~/other'\nrunner = 'systemd'\nstart = ['serve']\n")
	s.deploy("exec sleep 1004", report.OutcomeRefused).Says("serves another path")
	s.user.Write("apps/shop.toml", "version = 1\nrunner = 'none'\n"+shopsPath)
	s.deploy("", report.OutcomeDeployed)
	s.Root("test ! -e /home/deploy/.config/systemd/user/spark-remote-shop.service && ! pgrep -u deploy -fx 'sleep 1002'")
}

func TestASystemAccountDeploysAndIsToldWhyItHasNoLog(t *testing.T) {
	s := shop{boot(t, guest.Systemd)}
	s.Root(`useradd -rm -s /bin/sh -p '*' shop; cp -r /home/deploy/.ssh /home/shop/
		chown -R shop: /home/shop; loginctl enable-linger shop`)
	s.describe("shop", "path = '~/shop'\nrunner = 'systemd'\nstart = ['serve']\n")
	s.deploy("exec sleep 1001", report.OutcomeDeployed)
	next := s.deploy("echo no database; sleep 0.5; exit 1", report.OutcomeRolledBack).Check("log").Next
	if log := s.Root(strings.TrimPrefix(next.Command, "sudo ")); !strings.Contains(log, "no database") {
		t.Errorf("%s shows %s", next.Command, log)
	}
	s.awaitOnly("shop", 1001)
}
