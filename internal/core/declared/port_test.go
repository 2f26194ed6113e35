package declared

import "testing"

func TestPort(t *testing.T) {
	table := said{"sockets": "tcp *:80\ntcp x0100007F:1538\ntcp [::1]:5432\nudp 127.0.0.53%lo:53"}
	judgeRows(t, []row{
		{`port = 80`, table, "pass: listening on [::]:80"},
		{`port = 80; loopback_only = true`, table, "fail: listening on [::]:80; expected loopback only"},
		{`port = 5432; loopback_only = true`, table, "pass"},
		{`port = 53`, table, "fail: nothing listens on TCP port 53"},
		{`port = 53; protocol = "udp"`, table, "pass"},
		{`port = 23; absent = true`, table, "pass"},
		{`port = 23; absent = true`, said{"sockets": "tcp what:23"}, "fail: could not look"},
		{`port = 23; absent = true`, said{"sockets": "needs ss or netstat"}, "fail: could not look: the target lacks a tool; install ss or netstat"},
	})
}
