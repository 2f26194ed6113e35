package declared

import "testing"

func TestConnectAndDNS(t *testing.T) {
	judgeRows(t, []row{
		{`connect = "a:1"`, said{"connect": "connected"}, "pass"},
		{`connect = "a:1"`, said{"connect": "failed refused"}, "fail: the connection was refused; expected a connection"},
		{`connect = "a:1"; absent = true`, said{"connect": "failed refused"}, "pass"},
		{`connect = "a:1"; absent = true; timeout = "500ms"`, said{"connect": "late"}, "fail: could not look: there was no answer in 1s"},
		{`connect = "a:1"; absent = true`, said{"connect": "failed unresolved"}, "fail: could not look"},
		{`dns = "a"`, said{"dns": "resolved 192.0.2.1"}, "pass: it resolves to 192.0.2.1"},
		{`dns = "a"; absent = true`, said{"dns": "nonexistent"}, "pass"},
		{`dns = "a"; absent = true`, said{"dns": ""}, "fail: could not look"},
	})
}
