package declared

import "testing"

func TestFile(t *testing.T) {
	const plain, link = "81a0:7:4:1000:app:adm", "a1ff:0:0:1000:root:root|"
	stat := func(line string) said { return said{"files": "now 1060\n1 " + line} }
	judgeRows(t, []row{
		{`file = "/a"; type = "file"; mode = 640; owner = "app:4"; max_age = "1h"`, stat(plain), "pass: a file, mode 0640, owner app:adm"},
		{`file = "/a"; mode = 600; owner = "root"`, stat(plain), "fail: its mode is 0640; expected 0600; its owner is app; expected root"},
		{`file = "/a"; max_mode = 644`, stat(plain), "pass"},
		{`file = "/a"; max_mode = 700`, stat(plain), "fail: its mode is 0640; expected no bit beyond 0700"},
		{`file = "/a"; max_mode = 755`, stat("89ed:7:4:1000:app:adm"), "fail: its mode is 4755"},
		{`file = "/a"; max_age = "10s"; level = "warn"`, stat(plain), "warn: it was changed 1m ago; expected at most 10s"},
		{`file = "/a"; max_age = "10s"`, stat("81a0:7:4:9000:app:adm"), "fail: it is dated"},
		{`file = "/a"`, stat("missing"), "fail: it does not exist; expected it to exist"},
		{`file = "/a"; absent = true`, stat("missing"), "pass"},
		{`file = "/a"; absent = true`, stat("stat says Permission denied"), "fail: could not look: stat says Permission denied"},
		{`file = "/a"; mode = 640`, stat(link + plain), "pass: a link to a file"},
		{`file = "/a"; type = "file"`, stat(link + plain), "fail: it is a link; expected a file"},
		{`file = "/a"`, stat(link + "missing"), "fail: it is a link that leads nowhere"},
		{`file = "/a"; absent = true`, stat(link + "missing"), "fail: it is a link that leads nowhere"},
		{`file = "/a"; link_to = "b"`, said{"files": "1 " + link + "missing", "link": "same"}, "pass"},
		{`file = "/a"; link_to = "b"`, said{"files": "1 " + link + plain, "link": "other c"}, "fail: it leads to c; expected b"},
		{`file = "/a"; contains = "x"; lacks = "y"`, said{"files": "1 " + plain, "contents": "found yes\nfound no"}, "pass"},
		{`file = "/a"; contains = "x"; lacks = "y"`, said{"files": "1 " + plain, "contents": "found no\nfound yes"}, `fail: it lacks the expected "x"; it contains "y"`},
		{`file = "/a"; lacks = "y"`, said{"files": "1 " + plain, "contents": "found error"}, "fail: could not look into it"},
		{`file = "/a"; lacks = "y"`, said{"files": "1 " + plain, "contents": "found no\nlate"}, "fail: could not look into it: there was no answer in 5s"},
	})
}
