//go:build linux

package guest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/guest"
	"github.com/spark-remote/spark-remote/report"
)

// A wanted is a check's keys, and a part of its failure. That is empty if it must pass.
type wanted struct{ keys, failure string }

// expect also pastes the next command of each failure, as the plain account, unless it is for an administrator.
func (h host) expect(all ...wanted) []report.Check {
	h.t.Helper()
	var checks, commands []string
	for _, w := range all {
		checks = append(checks, w.keys)
	}
	outcomes := h.judge(checks...)
	for i, got := range outcomes {
		passes := got.Status == report.Pass
		if passes != (all[i].failure == "") || !strings.Contains(got.Summary, all[i].failure) {
			h.t.Errorf("%s\n got %s: %s\nwant %q", all[i].keys, got.Status, got.Summary, all[i].failure)
		}
		if !passes && !strings.HasPrefix(got.Next.Command, "sudo ") {
			commands = append(commands, got.Next.Command)
		}
	}
	h.paste(commands)
	return outcomes
}

var unusableCommand = regexp.MustCompile(`(?im)^.*(: not found|invalid option|unrecognized|usage:|syntax error|password).*`)

// paste runs one of each form of command.
func (h host) paste(commands []string) {
	h.t.Helper()
	byForm := map[string]string{}
	for _, command := range commands {
		words := strings.Fields(command)
		byForm[fmt.Sprint(words[0], len(words))] = command
	}
	if len(byForm) == 0 {
		return
	}
	script := strings.Join(slices.Collect(maps.Values(byForm)), "\n")
	if output, _ := h.Run("deploy", script); unusableCommand.MatchString(output) {
		h.t.Errorf("a next command does not work: %s\n%s", unusableCommand.FindString(output), script)
	}
}

// ask runs an oracle as root for each name, which it gets as $name.
func (h host) ask(oracle string, names []string) (answers []bool) {
	h.t.Helper()
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, fault.Quote(name))
	}
	const loop = "for name in %s; do if { %s; } >/dev/null 2>&1; then echo yes; else echo no; fi; done"
	for _, word := range strings.Fields(h.Root(fmt.Sprintf(loop, strings.Join(quoted, " "), oracle))) {
		answers = append(answers, word == "yes")
	}
	return answers
}

// agreement wants each name to pass if the oracle finds it, and to pass as absent if not.
func (h host) agreement(subject, oracle string, names ...string) (all []wanted) {
	h.t.Helper()
	answers := h.ask(oracle, names)
	if !slices.Contains(answers, true) || !slices.Contains(answers, false) {
		h.t.Fatalf("%s gives one answer for all of %q", oracle, names)
	}
	for i, exists := range answers {
		keys := fmt.Sprintf("%s = '%s'", subject, names[i])
		if exists {
			all = append(all, wanted{keys, ""}, wanted{keys + ", absent = true", "expected it to be absent"})
		} else {
			all = append(all, wanted{keys, "; expected"}, wanted{keys + ", absent = true", ""})
		}
	}
	return all
}

func (h host) agrees(subject, oracle string, names ...string) {
	h.t.Helper()
	h.expect(h.agreement(subject, oracle, names...)...)
}

// neither wants each name to fail for its reason, with and without absent.
func (h host) neither(subject string, reasons map[string]string) {
	h.t.Helper()
	var all []wanted
	for name, reason := range reasons {
		keys := fmt.Sprintf("%s = '%s'", subject, name)
		all = append(all, wanted{keys, reason}, wanted{keys + ", absent = true", reason})
	}
	h.expect(all...)
}

func TestTheOtherSubjectsAgreeWithTheirOwners(t *testing.T) {
	h := boot(t, guest.OpenRC)
	h.Root(`cd /srv; exec >/dev/null 2>&1
		cp /bin/sleep a-name-of-over-15-bytes; cp /bin/sleep halted; cp /bin/sleep undead; cp /bin/sleep renamed
		printf '#!/bin/sh\nsleep 999\n' >a-long-script-name.sh; chmod +x a-long-script-name.sh
		./a-name-of-over-15-bytes 999 & ./a-long-script-name.sh &
		./halted 999 & halted=$!
		bash -c 'exec -a /opt/alias ./renamed 999' &
		sh -c './undead 0 & exec sleep 999' &
		perl -e '$0 = "faxserver: idle"; sleep 999' &

		echo 'Ann.Lee:x:1500:1501::/home/ann:/bin/sh' >>/etc/passwd
		printf 'Domain Admins:x:1501:\nsecond-name:x:1501:\n' >>/etc/group

		package() { printf 'Package: %s\nStatus: %s\nArchitecture: all\nVersion: 1\nMaintainer: x\nDescription: x\n\n' "$@"; }
		{ package removed 'deinstall ok config-files'; package held 'hold ok installed'; } >>/var/lib/dpkg/status

		mkdir -p 'my data' plain bound cover/under gone; ln -s 'my data' link; ln -s nowhere dangling
		mount -t tmpfs -o size=1m,nr_inodes=2 scratch 'my data'; touch 'my data/last'
		mount --bind plain bound; mount -o remount,bind,ro bound
		mount -t tmpfs none cover/under; mount -t tmpfs none cover
		mount -t tmpfs none gone; umount -l gone
		sleep 2; kill -STOP $halted`)
	h.expect(slices.Concat(
		h.agreement("process", `pgrep -x -r R,S,D,I "$name" || pidof -x "$name"`, "nginx", "ngin", "NGINX", "cron", "kthreadd",
			"ksoftirqd/0", "a-name-of-over-15-bytes", "a-name-of-over-", "a-long-script-name.sh", "alias", "renamed", "undead",
			"faxserver: idle", "redis-server"),
		h.agreement("user", `getent passwd "$name"`, "root", "Root", "Ann.Lee", "ann.lee", "ghost"),
		h.agreement("group", `getent group "$name"`, "adm", "Domain Admins", "second-name", "Domain"),
		h.agreement("package", `dpkg -s "$name" | grep -q '^Status:.* installed'`, "bash", "BASH", "bash:amd64", "bash:i386",
			"held", "held:all", "removed", "awk", "libstdc++6", "bas"),
		h.agreement("mount", `mountpoint -q "$name"`, "/", "/proc/", "//run", "/var/run", "/srv/my data", "/srv/link",
			"/srv/plain", "/srv/bound", "/srv/cover", "/srv/gone", "/srv/dangling", "/srv/no/such", "/etc/passwd"),
		h.agreement("sysctl", `sysctl "$name"`, "kernel.ostype", "kernel/ostype", "net.ipv4.conf.eth0.forwarding",
			"kernel.nothing", "Kernel.ostype"),
		[]wanted{
			{"process = 'faxserver'", ""}, {"process = 'halted'", "stopped"}, {"process = 'halted', absent = true", "stopped"},
			{"process = 'nginx', owner = 'www-data', args = 'worker process', min_age = '1s'", ""},
			{"process = 'nginx', args = 'master', min_count = 2", "1 running"},
			{"user = 'Ann.Lee', gid = 1501, home = '/home/ann', groups = ['second-name']", ""},
			{"package = 'openssh-server', version = '>=9.8'", "expected >=9.8"},
			{"mount = '/srv/cover/under'", "hidden"}, {"mount = '/dev/vda', absent = true", "is a device"},
			{"mount = '/', source = '/dev/vda', min_free = '1%'", ""}, {"mount = '/', min_free = '99%'", "is free"},
			{"mount = '/', source = 'UUID=" + h.Root("blkid -o value -s UUID /dev/vda") + "'", ""},
			{"mount = '/srv/link', source = 'scratch', min_free = '1KiB'", "no inode"},
			{"mount = '/srv/bound', options = 'rw'", "its options are ro"}, {"mount = '/root/x', absent = true", "can't look"},
			{"port = 6379, owner = 'redis', address = '127.0.0.1'", ""}, {"port = 6379, owner = 'deploy'", "held by redis"},
			{"port = 80, owner = 'root', address = '0.0.0.0'", ""}, {"port = 80, address = '127.0.0.1', absent = true", "0.0.0.0:80"},
		},
	)...)
}
