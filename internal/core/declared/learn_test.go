package declared

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestLearnKeepsWhatLasts(t *testing.T) {
	e := Evidence{Lines: map[string][]string{}, Now: now}
	answers := said{
		"all_services": "active nginx.service\nactive dbus.service\nactive byhand.service\nactive old.service\nactive bad\"\x1bname\n" + systemd(
			"nginx.service "+runningUnit+atBootUnit, "dbus.service "+runningUnit+atBootUnit, "byhand.service "+runningUnit,
			"old.service "+exitedUnit+atBootUnit, "bad\"\x1bname "+runningUnit+atBootUnit)["services"],
		"all_space":  "space 1 100 50 50 9 9 /\nspace 1 100 8 8 9 9 /my data",
		"sockets":    "tcp 0.0.0.0:53\ntcp [::1]:53\nudp *:53\ntcp 127.0.0.1:5432\ntcp *:41234\ntcp 127.0.0.1:6010\nudp *:68\nudp *:5353",
		"all_mounts": "mount / ext4 rw\nmount /run tmpfs rw\nmount /etc/hosts ext4 rw\nmount /home autofs rw\nmount /home/ann nfs4 rw\n" + `mount /my\040data xfs rw`,
	}
	for q, at := range Survey().places {
		e.Lines[strconv.Itoa(at.record)] = strings.Split(answers[q.kind]+"\nend", "\n")
	}
	checks, _, err := read(strings.Replace(Learn("web", e).Text, "version = 1", "", 1))
	var got []string
	for _, check := range checks {
		got = append(got, check.Text)
	}
	want := []string{
		`service = "nginx", enabled = true`, `service = "old", enabled = true, oneshot = true`,
		"port = 53", "port = 5432, loopback_only = true", `port = 53, protocol = "udp", name = "port:53/udp"`,
		`mount = "/", type = "ext4", min_free = "10%"`, `mount = "/my data", type = "xfs", min_free = "4%"`,
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("learned %q, %v", got, err)
	}
}
