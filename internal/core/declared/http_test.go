package declared

import (
	"strings"
	"testing"
)

func TestHTTP(t *testing.T) {
	judgeRows(t, []row{
		{`http = "http://a/"; contains = "ok"`, said{"http": "found yes\nstatus 204"}, "pass: answered 204"},
		{`http = "http://a/"; contains = "ok"`, said{"http": "status 200"}, "fail: answered 200, but the body's first MiB lacks"},
		{`http = "http://a/"`, said{"http": "status 301"}, "fail: answered 301 (redirects are not followed without follow_redirects = true); expected status 2xx"},
		{`http = "http://a/"; status = "401"`, said{"http": "status 200"}, "fail: answered 200; expected status 401"},
		{`http = "http://a/"; absent = true`, said{"http": "status 404"}, "pass"},
		{`http = "http://a/"; absent = true`, said{"http": "late"}, "fail: could not look: there was no answer in 5s"},
		{`http = "http://a/"; follow_redirects = true`, said{"http_page": "redirected\nstatus 404"}, "fail: answered 404 after a redirect"},
		{`http = "https://a/"`, said{"http": "failed certificate"}, "fail: could not look: the target does not trust"},
	})
}

func TestTheNextCommandFollowsRedirectsIfTheCheckDoes(t *testing.T) {
	for tool, option := range map[string]string{"curl": " -L ", "wget": "--max-redirect=10"} {
		for _, follows := range []bool{true, false} {
			next := httpGet{scheme: "http", authority: "a", follows: follows}.inspect(tool)
			if strings.Contains(next.Command, option) != follows {
				t.Errorf("with follow_redirects = %v: %s", follows, next.Command)
			}
		}
	}
}
