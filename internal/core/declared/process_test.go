package declared

import "testing"

func TestProcess(t *testing.T) {
	const two = "process 8 0 S 600 nginx\nprocess 9 33 R 5 nginx"
	both := said{"programs": two, "passwd": "1 www:33:33:/:/bin/false", "arguments": "1 9"}
	hidden := said{"programs": two + "\nhidden 33"}
	judgeRows(t, []row{
		{`process = "nginx"`, both, "pass: 2 running"},
		{`process = "nginx"; owner = "www"`, both, "pass: 1 running"},
		{`process = "nginx"; owner = "7"`, both, "fail: 2 running, but none as 7"},
		{`process = "nginx"; owner = "0"; args = "worker"`, both, "fail: 2 running, but none as 0 with those arguments"},
		{`process = "nginx"; max_count = 1`, both, "fail: 2 running; expected at most 1"},
		{`process = "nginx"; min_age = "1m"`, both, "pass"},
		{`process = "nginx"; min_age = "1m"; min_count = 2`, both, "fail: it has run for 5s"},
		{`process = "ngin"; absent = true`, both, "pass"},
		{`process = "nginx -g"; absent = true`, both, `fail: no process has this name, but "nginx" runs`},
		{`process = "cron"; absent = true`, hidden, "fail: could not look: /proc hides"},
		{`process = "cron"; owner = "33"; absent = true`, hidden, "pass"},
		{`process = "nginx"`, hidden, "pass"},
		{`process = "nginx"; max_count = 2`, hidden, "fail: could not look: /proc hides"},
		{`process = "sshd"`, said{"programs": "process 9 0 S 1 sshd-session\ntitle 9 sshd"}, "fail: only the title"},
		{`process = "prometheus-node-exporter"`, said{"programs": "process 9 0 S 1 prometheus-node\nprogram 9 prometheus-node-exporter"}, "pass"},
		{`process = "prometheus-node-other"`, said{"programs": "process 9 0 S 1 prometheus-node"}, "fail: a process has the first 15"},
		{`process = "prometheus-node-other"; absent = true`, said{"programs": "process 9 0 S 1 prometheus-node\nsibling 9"}, "pass"},
	})
}
