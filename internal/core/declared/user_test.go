package declared

import "testing"

func TestUserAndGroup(t *testing.T) {
	app := said{"users": "account app:7:/bin/sh", "memberships": "group 7(app)\ngroup 4(adm)"}
	judgeRows(t, []row{
		{`user = "app"; uid = 7; shell = "/bin/sh"; groups = ["adm", "7"]`, app, "pass"},
		{`user = "app"; uid = 0; groups = "sudo"`, app, "fail: its uid is 7; expected 0; its groups are app, adm; expected sudo too"},
		{`user = "ap"; absent = true`, app, "pass"},
		{`user = "Ann"; absent = true`, said{"users": "account ann@corp.example:9:/bin/sh"}, "fail: uid 9"},
		{`group = "adm"`, said{"groups": "account adm:4:"}, "pass: gid 4"},
		{`group = "adm"`, said{"groups": "account root:0:"}, "fail: there is no such group"},
	})
}
