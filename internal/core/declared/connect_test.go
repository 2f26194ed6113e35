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

func TestASilentServerIsAFindingAboutTheServer(t *testing.T) {
	const silent = "fail: the server said nothing in 5s: it may be frozen, or may not be redis"
	late := said{"speaks": "late"}
	judgeRows(t, []row{
		{`connect = "127.0.0.1:1"; speaks = "redis"`, late, silent + "; expected a redis server"},
		{`connect = "[::1]:1"; speaks = "redis"`, late, silent + "; expected a redis server"},
		{`connect = "a:1"; speaks = "redis"`, late, silent + ", or the network may drop"},
	})
}
