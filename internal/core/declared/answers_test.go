package declared

import (
	"strconv"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/report"
)

// judgeWithEnding ends the answer to one kind of question with the given lines. Every other answer is whole.
func judgeWithEnding(check Check, answers said, kind string, ending ...string) report.Check {
	e := Evidence{Lines: map[string][]string{}, Now: now}
	for q, at := range Ask([]Check{check}).places {
		last := []string{"end"}
		if q.kind == kind {
			last = ending
		}
		e.Lines[strconv.Itoa(at.record)] = append(strings.Split(answers[q.kind], "\n"), last...)
	}
	return Judge([]Check{check}, e)[0]
}

// The lines that never came may be the very ones that fail the check.
func TestHalfAnAnswerPassesNoCheck(t *testing.T) {
	answers := said{
		"sockets": "tcp 127.0.0.1:80", "programs": "process 8 7 S 1 nginx", "installed": "manager dpkg",
		"passwd": "1 app:0:0:/:/bin/sh", "memberships": "group 4(adm)", "group": "1 none",
		"mount_point": "point /data\nmount 2 1 /data ext4 a ro", "space": "space 1024 2097152 2097152 2097152 0 0",
		"services": systemd("nginx " + runningUnit)["services"],
		"files":    "1 a1ff:0:0:1000:root:root|81a0:7:4:1000:app:adm", "link": "same", "contents": "found no",
		"http": "status 200", "connect": "failed refused", "dns": "nonexistent", "certificate_file": "missing",
	}
	for _, test := range []struct{ keys, cut string }{
		{`port = 23; absent = true`, "sockets"},
		{`port = 80; loopback_only = true`, "sockets"},
		{`process = "telnetd"; absent = true`, "programs"},
		{`process = "nginx"; owner = "root"; absent = true`, "passwd"},
		{`package = "telnetd"; absent = true`, "installed"},
		{`user = "app"`, "passwd"},
		{`user = "app"; groups = "adm"`, "memberships"},
		{`group = "docker"; absent = true`, "group"},
		{`mount = "/data"; options = "ro"`, "mount_point"},
		{`mount = "/data"; min_free = "1GiB"`, "space"},
		{`service = "nginx"`, "services"},
		{`file = "/a"; link_to = "b"`, "link"},
		{`file = "/a"; lacks = "debug"`, "contents"},
		{`http = "http://localhost/"`, "http"},
		{`connect = "localhost:23"; absent = true`, "connect"},
		{`dns = "old.test"; absent = true`, "dns"},
		{`tls = "/a.pem"; absent = true`, "certificate_file"},
	} {
		check := one(t, test.keys)
		if whole := judgeWithEnding(check, answers, test.cut, "end"); whole.Status != report.Pass {
			t.Errorf("%s: the whole answer gives %s: %s", test.keys, whole.Status, whole.Summary)
		}
		for _, ending := range [][]string{nil, {"late"}, {"error it crashed", "end"}, {"needs awk", "end"}} {
			half := judgeWithEnding(check, answers, test.cut, ending...)
			if half.Status != report.Fail || !strings.Contains(half.Summary, "could not look") {
				t.Errorf("%s: the ending %q gives %s: %s", test.keys, ending, half.Status, half.Summary)
			}
		}
	}
}
