//go:build linux

package check

import (
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// withSudoers is a Prepare script that gives the real sudo these rules and no
// others. It returns the file that holds them, and sudo's log.
func withSudoers(w rig.World, t *testing.T, rules string) (prepare, file, log string) {
	testenv.Need(t, "sudo", "sudo")
	file, log = w.Lab.Path("sudoers"), w.Lab.Path("sudo.log")
	w.Lab.Append(file, "Defaults !syslog, mail_badpass, loglinelen=0, logfile="+log+"\n"+rules+"\n")
	w.Lab.Run("chmod", "440", file)
	return "mount --bind " + file + " /etc/sudoers; mount -t tmpfs -o mode=755 none /etc/sudoers.d\n", file, log
}

func TestDoctorJudgesARealSudo(t *testing.T) {
	for _, c := range []struct {
		name, rules, prepare string
		want                 report.Status
		says                 string
	}{
		{"no rights", "", "", report.Pass, "no road to root"},
		{"no rights, said outright", "Defaults listpw=never", "", report.Pass, "no road to root"},
		{"no password", "%staff ALL=(ALL:ALL) NOPASSWD: ALL", "", report.Fail, "no password for (ALL : ALL) ALL"},
		{"one command", "%staff ALL=(ALL) ALL, NOPASSWD: /usr/bin/vi", "", report.Fail, "/usr/bin/vi"},
		{"no authentication", "Defaults:%staff !authenticate\n%staff ALL=(ALL) ALL", "", report.Fail, "no password"},
		{"exempt", "Defaults exempt_group=staff\n%staff ALL=(ALL) ALL", "", report.Fail, "no password"},
		{"a password, listed", "Defaults listpw=never\n%staff ALL=(ALL) ALL", "", report.Warn, "open with a password"},
		{"a password, in a readable file", "@includedir /etc/sudoers.d", "echo '%staff ALL=(ALL) ALL' >/etc/sudoers.d/a", report.Warn, "/etc/sudoers.d/a names"},
		{"needs a terminal", "Defaults requiretty\n%staff ALL=(ALL) NOPASSWD: ALL", "", report.Warn, "must have a tty"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Groups: []string{"staff"}})
			prepare, _, log := withSudoers(w, t, c.rules)
			reply := w.Doctor(account, w.Prepared(prepare+c.prepare))
			if rig.Finds(t, reply, "privilege", c.want, c.says); c.want == report.Fail {
				reply.Exits(1).Says("sudo grep", "manifest.privilege=sudo-gated")
				w.Run("set", "box", "manifest.privilege=sudo-gated").Exits(0)
				c.want = report.Pass
			}
			rig.Finds(t, doctorAgain(w).Exits(0), "privilege", c.want, c.says)
			logged, _ := os.ReadFile(log)
			for line := range strings.Lines(string(logged)) {
				if !strings.HasSuffix(line, "list\n") {
					t.Errorf("sudo was used for more than listing: %s", line)
				}
			}
		})
	}
}

func TestRepeatedDoctorsMailRootOnceYetSeeANewRule(t *testing.T) {
	w := rig.NewWorld(t)
	account, mails := w.Lab.Add(sshtest.Account{}), w.Lab.Path("mails")
	w.Lab.Run("install", "-m", "666", "/dev/null", mails) // Debian's sudo runs the mailer as the caller
	prepare, sudoers, _ := withSudoers(w, t, "")
	server := w.Prepared(prepare + w.StandIns("/usr/sbin", map[string]string{"sendmail": "cat >/dev/null; echo >>" + mails}))
	lines := func(path string) int {
		text, _ := os.ReadFile(path)
		return strings.Count(string(text), "\n")
	}
	rig.Finds(t, w.Doctor(account, server).Exits(0), "privilege", report.Pass)
	testenv.Eventually(t, "sudo mails root", func() bool { return lines(mails) > 0 })
	w.Run("set", "box", "expect.commands=missing").Exits(0) // failed doctors remember too
	w.Run("doctor", "box", "--timeout", "1ms").Exits(1)     // and so do those that never reach the probe
	for range 4 {
		rig.Finds(t, doctorAgain(w).Exits(1), "privilege", report.Pass)
	}
	if lines(mails) != 1 {
		t.Errorf("five doctors made %d mails", lines(mails))
	}
	w.Lab.Append(sudoers, account+" ALL=(ALL) NOPASSWD: ALL\n")
	rig.Finds(t, doctorAgain(w), "privilege", report.Fail, "no password")
}

func TestADoctorSeesARuleThatWasAddedInAFolderThatItCannotList(t *testing.T) {
	w := rig.NewWorld(t)
	account, rules := w.Lab.Add(sshtest.Account{}), w.Lab.Path("rules")
	w.Lab.Run("install", "-m", "440", "/dev/null", rules)
	prepare, _, _ := withSudoers(w, t, "@includedir /etc/sudoers.d")
	prepare += "chmod 750 /etc/sudoers.d; touch /etc/sudoers.d/a; mount --bind " + rules + " /etc/sudoers.d/a\n"
	server := w.Prepared(prepare + w.StandIns("/usr/sbin", map[string]string{"sendmail": "cat >/dev/null"}))
	rig.Finds(t, w.Doctor(account, server).Exits(0), "privilege", report.Pass)
	w.Lab.Append(rules, account+" ALL=(ALL) NOPASSWD: ALL\n")
	rig.Finds(t, doctorAgain(w), "privilege", report.Fail, "no password")
}

func TestDoctorAgreesWithARealDoas(t *testing.T) {
	testenv.Need(t, "doas", "doas")
	for rules, want := range map[string]report.Status{
		"permit setenv { A=b } nopass \\\n :staff as root # why\n": report.Fail,
		"# old \\\npermit setenv { A=b } nopass :staff # {why}\n":  report.Fail,
		"permit persist :staff\n":                                  report.Warn,
		"permit nopass :staff\ndeny :staff\n":                      report.Pass,
	} {
		t.Run(string(want), func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Groups: []string{"staff"}, Files: map[string]string{".bashrc": "doas -C /etc/doas.conf true"}})
			w.Lab.Append(w.Lab.Etc+"/doas.conf", rules)
			reply := w.Doctor(account, w.Prepared(rig.Overlay(w.Lab.Etc, "/etc")))
			rig.Finds(t, reply, "privilege", want)
			// The start-up file prints doas's own verdict on the rules.
			rig.Finds(t, reply, "shell", report.Warn, map[report.Status]string{report.Fail: `"permit nopass"`, report.Warn: `"permit"`, report.Pass: `"deny"`}[want])
		})
	}
}

func TestDoctorFindsTheOtherRoadsToRoot(t *testing.T) {
	var crowd []string
	for i := range 90 {
		crowd = append(crowd, strings.Repeat("g", 30+i))
	}
	// A login shell that is handed a capability, as pam_cap would do.
	const capable = `cp "$(command -v setpriv)" /run/setpriv; chmod 4755 /run/setpriv
		printf '#!/bin/sh\nexec /run/setpriv --reuid $(id -u) --inh-caps +dac_read_search --ambient-caps +dac_read_search /bin/sh "$@"\n' >/run/shell; chmod 755 /run/shell`
	for _, c := range []struct {
		name          string
		account       sshtest.Account
		prepare, says string
	}{
		{"uid 0 under another name", sshtest.Account{Superuser: true}, "", "has uid 0"},
		{"docker, last of many groups", sshtest.Account{Groups: append(crowd, "docker")}, "", "group docker"},
		{"socket", sshtest.Account{}, "install -m 666 /dev/null /run/docker.sock", "/run/docker.sock is writable"},
		{"capability", sshtest.Account{Shell: "/run/shell"}, capable, "CAP_DAC_READ_SEARCH"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := rig.NewWorld(t)
			reply := w.Doctor(w.Lab.Add(c.account), w.Prepared(c.prepare), "manifest.privilege=sudo-gated")
			reply.Fails(1, report.CheckFailed)
			rig.Finds(t, reply, "privilege", report.Fail, c.says)
			w.Run("set", "box", "manifest.privilege=root").Exits(0)
			rig.Finds(t, doctorAgain(w).Exits(0), "privilege", report.Pass, c.says)
		})
	}
}

func TestIdentityAndPrivilegeCannotBeIgnored(t *testing.T) {
	w := rig.NewWorld(t)
	w.Register("box", "agent", sshtest.FreePort(t), w.Lab.Key)
	for _, id := range []string{"identity", "privilege"} {
		w.Run("set", "box", "expect.ignore="+id).Exits(2).Says("can't be ignored")
	}
}
