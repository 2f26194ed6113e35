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
		"all_services": "service nginx.service\nservice systemd-logind.service\nservice getty@tty1.service\nservice bad\"\x1bname",
		"sockets":      "tcp 0.0.0.0:53\ntcp [::1]:53\nudp *:53\ntcp 127.0.0.1:5432\ntcp *:41234\ntcp 127.0.0.1:6010\nudp *:68\nudp *:5353",
		"all_mounts":   "mount / ext4 rw\nmount /run tmpfs rw\nmount /etc/hosts ext4 rw\nmount /home autofs rw\nmount /home/ann nfs4 rw\n" + `mount /my\040data xfs rw`,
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
		`service = "nginx", enabled = true`, "port = 53", "port = 5432, loopback_only = true", `port = 53, protocol = "udp", name = "port:53/udp"`,
		`mount = "/", type = "ext4"`, `mount = "/my data", type = "xfs"`,
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("learned %q, %v", got, err)
	}
}
