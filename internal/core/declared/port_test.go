package declared

import "testing"

func TestPort(t *testing.T) {
	table := said{"sockets": "tcp *:80\ntcp x0100007F:1538\ntcp [::1]:5432\nudp 127.0.0.53%lo:53"}
	held := said{"sockets": "tcp 0.0.0.0:80 0\ntcp [::]:81 0\ntcp 127.0.0.1:82 7\ntcp [::1]:82 0\nholder 7 ann"}
	judgeRows(t, []row{
		{`port = 53; protocol = "udp"; address = "127.0.0.53"`, table, "pass"},
		{`port = 80; address = "0.0.0.0"`, table, "pass"},
		{`port = 80; address = "127.0.0.1"`, held, "fail: listening on 0.0.0.0:80; expected a listener that is bound to 127.0.0.1"},
		{`port = 80; address = "127.0.0.1"; absent = true`, held, "fail: listening on 0.0.0.0:80"},
		{`port = 81; address = "0.0.0.0"; absent = true`, held, "pass"},
		{`port = 82; owner = "0"`, held, "fail: 127.0.0.1:82 is held by ann; expected only 0"},
		{`port = 82; owner = "0"; address = "::1"`, held, "pass"},
		{`port = 80; owner = "7"; absent = true`, table, "fail: could not look: this system does not say"},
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
