package judge

import (
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

var (
	mayBeRoot = manifest("privilege", "root")
	maySudo   = manifest("privilege", "sudo-gated")
	rootless  = manifest("privilege", "rootless-container")
)

func TestJudgePrivilege(t *testing.T) {
	judgeRows(t, "privilege", []row{
		{"ordinary", scene{}, report.Pass, "uid 1000, no road to root"},
		{"uid 0", scene{facts: hostFacts{"uid": "0"}}, report.Fail, "manifest.privilege=root"},
		{"uid 0 with zeros", scene{facts: hostFacts{"uid": "000"}}, report.Fail, "uid 0"},
		{"uid 0, declared", scene{toml: mayBeRoot, facts: hostFacts{"uid": "0"}}, report.Pass, "uid 0"},
		{"uid 0 is more than sudo", scene{toml: maySudo, facts: hostFacts{"uid": "0"}}, report.Fail, "uid 0"},
		{"uid 0 is not rootless", scene{toml: rootless, facts: hostFacts{"uid": "0"}}, report.Fail, "uid 0"},
		{"rootless", scene{toml: rootless, facts: hostFacts{"uid": "0", "uid-map": "0 1000 1", "writable": "/etc/passwd"}}, report.Pass, "user namespace"},
		{"rootless, undeclared", scene{facts: hostFacts{"uid": "0", "uid-map": "0 1000 1"}}, report.Fail, "privilege=rootless-container"},
		{"a map that says nothing of 0", scene{toml: rootless, facts: hostFacts{"uid": "0", "uid-map": "1 100000 65536"}}, report.Fail, "uid 0"},
		{"rootless with the host's socket", scene{toml: rootless, facts: hostFacts{"uid": "0", "uid-map": "0 1000 1", "writable": "/run/docker.sock"}}, report.Fail, "socket"},
		{"no uid", scene{toml: mayBeRoot, facts: hostFacts{"uid": "4294967296"}}, report.Fail, "can't tell"},
		{"no groups", scene{facts: hostFacts{"account": ""}}, report.Fail, "can't tell"},
		{"id hangs", scene{stuck: "privilege"}, report.Fail, "id did not answer"},
		{"docker", scene{facts: hostFacts{"groups": "998(docker)|"}}, report.Fail, "sudo gpasswd -d agent docker"},
		{"docker is more than sudo", scene{toml: maySudo, facts: hostFacts{"groups": "998(docker)|"}}, report.Fail, "amounts to root"},
		{"primary group", scene{facts: hostFacts{"account": "uid=1000(agent) gid=6(disk)"}}, report.Fail, "group disk"},
		{"SELinux", scene{facts: hostFacts{"groups": "9(lxd) context=a:b:c|"}}, report.Fail, "group lxd"},
		{"a name that only starts alike", scene{facts: hostFacts{"groups": "9(docker-docs)|"}}, report.Pass, ""},
		{"shadow", scene{facts: hostFacts{"groups": "42(shadow)|"}}, report.Warn, "root's secrets"},
		{"socket", scene{facts: hostFacts{"writable": "/run/docker.sock\n/var/run/docker.sock"}}, report.Fail, "socket /run/docker.sock is writable; the manifest"},
		{"root's file", scene{facts: hostFacts{"writable": "/etc/cron.d"}}, report.Fail, "/etc/cron.d is writable"},
		{"capability", scene{facts: hostFacts{"capabilities": "0000000000200000"}}, report.Fail, "CAP_SYS_ADMIN"},
		{"raw sockets", scene{facts: hostFacts{"capabilities": "0000000000002000"}}, report.Warn, "CAP_NET_RAW"},
		{"low ports", scene{facts: hostFacts{"capabilities": "0000000000000400"}}, report.Pass, ""},
		{"no capabilities told", scene{facts: hostFacts{"capabilities": absent}}, report.Warn, "can't tell"},
		{"a system without them", scene{facts: hostFacts{"capabilities": absent, "ostype": "Darwin"}}, report.Pass, ""},
	})
}

func TestJudgeSudo(t *testing.T) {
	const wantsPassword = "sudo; a password is required|"
	sudo := func(status, said string) hostFacts { return hostFacts{"sudo": status, "sudo-said": said} }
	open := sudo("0", "commands on box|(ALL) NOPASSWD; ALL|")
	unchanged := hostFacts{"sudo": "unchanged", "sudo-stamp": "7"}
	refused := func(age time.Duration, mailer bool) *evidence.SudoRefusal {
		return &evidence.SudoRefusal{Time: probeSent.Add(-age), Stamp: "7", Mailer: mailer}
	}
	hidden := func(age time.Duration) scene {
		refusal := refused(age, true)
		refusal.RulesHidden = true
		return scene{facts: unchanged, refusal: refusal}
	}
	judgeRows(t, "privilege", []row{
		{"no password", scene{facts: open}, report.Fail, "manifest.privilege=sudo-gated"},
		{"declared", scene{toml: maySudo, facts: open}, report.Pass, "no password for (ALL) ALL"},
		{"one command", scene{facts: sudo("0", "(ALL) ALL|(root) NOPASSWD; /usr/bin/vi|")}, report.Fail, "(root) /usr/bin/vi"},
		{"a rule that reads like a refusal", scene{facts: sudo("0", "(root) NOPASSWD; /bin/echo may not run sudo|")}, report.Fail, "no password"},
		{"no authentication", scene{facts: hostFacts{"sudo": "0", "sudo-said": "(ALL) ALL|", "sudo-open": "yes"}}, report.Fail, "no password"},
		{"listed, with a password", scene{facts: sudo("0", "(ALL ; ALL) ALL|")}, report.Warn, "open with a password"},
		{"listed in part", scene{facts: hostFacts{"sudo": "0", "sudo-said": "(ALL) ALL|", "sudo-said-more": "9"}}, report.Fail, "in full"},
		{"no rights", scene{facts: sudo("0", "User agent is not allowed to run sudo on box.|")}, report.Pass, "no road"},
		{"wants a password of anyone", scene{facts: sudo("1", wantsPassword)}, report.Pass, "no road"},
		{"wants one of an admin", scene{facts: hostFacts{"sudo": "1", "sudo-said": wantsPassword, "groups": "10(wheel)|"}}, report.Warn, "gpasswd -d agent wheel"},
		{"wants one of a named account", scene{facts: hostFacts{"sudo": "1", "sudo-said": wantsPassword, "sudo-file": "/etc/sudoers.d/agent"}}, report.Warn, "likely open"},
		{"can't work", scene{facts: sudo("1", `sudo; The "no new privileges" flag is set|`)}, report.Pass, "no road"},
		{"not understood", scene{facts: sudo("1", "sudo; sorry, you must have a tty|")}, report.Warn, "must have a tty"},
		{"silent", scene{facts: sudo("0", "")}, report.Warn, "can't tell"},
		{"hangs", scene{stuck: "privilege", facts: hostFacts{"waiting": "sudo"}}, report.Fail, "sudo -n -l did not answer"},
		{"hangs, declared", scene{toml: maySudo, stuck: "privilege", facts: hostFacts{"waiting": "sudo"}}, report.Warn, "sudo -n -l did not answer"},
		{"refused lately", scene{facts: unchanged, refusal: refused(5*time.Minute, false)}, report.Pass, "last asked 5m ago"},
		{"refused an hour ago", scene{facts: unchanged, refusal: refused(time.Hour, false)}, report.Warn, "can't tell"},
		{"the same, with a mailer", scene{facts: unchanged, refusal: refused(time.Hour, true)}, report.Pass, "last asked 1h ago"},
		{"hidden rules, within a watch's login", hidden(5 * time.Minute), report.Pass, "last asked 5m ago"},
		{"hidden rules, later", hidden(time.Hour), report.Warn, "listpw=never"},
		{"refused a day ago", scene{facts: unchanged, refusal: refused(24*time.Hour, true)}, report.Warn, "can't tell"},
		{"refused in the future", scene{facts: unchanged, refusal: refused(-time.Minute, true)}, report.Warn, "can't tell"},
		{"never refused", scene{facts: unchanged}, report.Warn, "can't tell"},
	})
}

func TestOnlyDigitsGoBackToTheTargetAsAStamp(t *testing.T) {
	for stamp, want := range map[string]string{"123": "123", "1|2": "", "1\n2": ""} {
		if got := (&evidence.SudoRefusal{Time: probeSent, Stamp: stamp}).StampAt(probeSent); got != want {
			t.Errorf("the stamp %q goes back as %q", stamp, got)
		}
	}
}

func TestJudgeDoas(t *testing.T) {
	doas := func(rules string) scene { return scene{facts: hostFacts{"doas": rules}} }
	judgeRows(t, "privilege", []row{
		{"no rules", doas(""), report.Pass, ""},
		{"by name", doas("permit nopass agent|"), report.Fail, "doas needs no password"},
		{"by number", doas("permit keepenv nopass 1000 as root|"), report.Fail, "doas"},
		{"by group", doas("permit nopass setenv  :users cmd vi|"), report.Fail, "doas"},
		{"declared", scene{toml: maySudo, facts: hostFacts{"doas": "permit nopass agent|"}}, report.Pass, "doas"},
		{"someone else", doas("permit nopass other as agent|"), report.Pass, ""},
		{"with a password", doas("permit persist agent|"), report.Warn, "with a password"},
		{"denied later", doas("permit nopass :users|deny agent|"), report.Pass, ""},
		{"denied in part", doas("permit nopass agent|deny agent cmd reboot|"), report.Fail, "doas"},
		{"unreadable", doas("unreadable|"), report.Warn, "can't tell"},
	})
}

func TestJudgeSecrets(t *testing.T) {
	token := hostFacts{"variables": "HOME|HF_TOKEN|"}
	judgeRows(t, "secrets", []row{
		{"none", scene{facts: hostFacts{"variables": "HOME|TOKEN_FILE|SSH_AUTH_SOCK|"}}, report.Pass, ""},
		{"variable", scene{facts: token}, report.Warn, "holds HF_TOKEN"},
		{"declared", scene{toml: manifest("secrets", "host-env"), facts: token}, report.Pass, "HF_TOKEN"},
		{"URL with a password", scene{facts: hostFacts{"variables": "@DATABASE_URL|"}}, report.Warn, "holds DATABASE_URL"},
		{"file", scene{facts: hostFacts{"credential-files": ".aws/credentials|"}}, report.Warn, "ls -l -- ~/.aws/credentials"},
		{"too many to tell", scene{facts: hostFacts{"variables-more": "3"}}, report.Warn, "too many"},
		{"no list", scene{facts: hostFacts{"variables": ""}}, report.Skip, ""},
		{"dead home", scene{stuck: "secrets"}, report.Warn, "did not answer"},
	})
}
