package declared

import "testing"

func TestHTTP(t *testing.T) {
	judgeRows(t, []row{
		{`http = "http://a/"; contains = "ok"`, said{"http": "found yes\nstatus 204"}, "pass: answered 204"},
		{`http = "http://a/"; contains = "ok"`, said{"http": "status 200"}, "fail: answered 200, but the body's first MiB lacks"},
		{`http = "http://a/"`, said{"http": "status 301"}, "fail: answered 301 (redirects are not followed); expected status 2xx"},
		{`http = "http://a/"; status = "401"`, said{"http": "status 200"}, "fail: answered 200; expected status 401"},
		{`http = "http://a/"; absent = true`, said{"http": "status 404"}, "pass"},
		{`http = "http://a/"; absent = true`, said{"http": "late"}, "fail: could not look: there was no answer in 5s"},
		{`http = "https://a/"`, said{"http": "failed certificate"}, "fail: could not look: the target does not trust"},
	})
}
