package declared

import "testing"

func TestService(t *testing.T) {
	is := func(state string) said { return said{"services": "1 " + state} }
	judgeRows(t, []row{
		{`service = "a"; enabled = true`, is("loaded,active,running,enabled"), "pass: active (running)"},
		{`service = "a"; enabled = true`, is("loaded,active,running,enabled-runtime"), "fail: at boot it is enabled-runtime; expected enabled"},
		{`service = "a"`, is("loaded,failed,failed,enabled"), "fail: it is failed (failed); expected it to be running"},
		{`service = "a"`, is("not-found,inactive,dead,"), "fail: there is no such service"},
		{`service = "a"; absent = true; enabled = false`, is("not-found,inactive,dead,"), "pass"},
		{`service = "a"; absent = true; enabled = false`, is("loaded,inactive,dead,enabled"), "fail: at boot it is enabled; expected disabled"},
		{`service = "a"; absent = true`, is("loaded,activating,auto-restart,enabled"), "fail: it is activating (auto-restart)"},
		{`service = "a"; scope = "user"`, said{"user_services": "1 loaded,active,running,"}, "pass"},
	})
}
