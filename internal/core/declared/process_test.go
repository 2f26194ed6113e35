package declared

import "testing"

func TestProcess(t *testing.T) {
	const two = "process 8 0 nginx\nprocess 9 33 nginx"
	judgeRows(t, []row{
		{`process = "nginx"`, said{"processes": two}, "pass: 2 running"},
		{`process = "nginx"; owner = "www"`, said{"processes": two, "users": "account www:33:/bin/false"}, "pass: 1 running"},
		{`process = "nginx"; owner = "7"`, said{"processes": two}, "fail: 2 running, but none as 7"},
		{`process = "ngin"; absent = true`, said{"processes": two}, "pass"},
		{`process = "nginx"; absent = true`, said{"processes": "hidden"}, "fail: could not look: /proc hides"},
		{`process = "nginx"`, said{"processes": two + "\nhidden"}, "pass"},
		{`process = "prometheus-node-exporter"`, said{"processes": "process 9 0 prometheus-node", "long_name": "pid 9"}, "pass"},
		{`process = "prometheus-node-other"`, said{"processes": "process 9 0 prometheus-node", "long_name": ""}, "fail: no such process"},
	})
}
