package declared

import "testing"

func TestUserAndGroup(t *testing.T) {
	app := said{"passwd": "1 app:7:8:/srv/app:/bin/sh", "memberships": "group 7(app)\ngroup 4(adm)", "group": "1 none"}
	judgeRows(t, []row{
		{`user = "app"; uid = 7; gid = 8; home = "/srv/app/"; shell = "/bin/sh"; groups = ["adm", "7"]`, app, "pass"},
		{`user = "app"; uid = 0; groups = "sudo"`, app, "fail: its uid is 7; expected 0; its groups are app, adm; expected sudo too"},
		{`user = "app"; gid = 7; home = "/"`, app, "fail: its gid is 8; expected 7; its home is /srv/app; expected /"},
		{`user = "App@corp"; absent = true`, app, "fail: uid 7"},
		{`user = "ap"; absent = true`, said{"passwd": "1 none"}, "pass"},
		{`user = "ap"; absent = true`, said{"passwd": ""}, "fail: could not look"},
		{`group = "adm"`, said{"group": "1 adm:4:::"}, "pass: gid 4"},
		{`group = "adm"`, app, "fail: there is no such group"},
	})
}
