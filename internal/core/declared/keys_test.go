package declared

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/report"
)

func TestSlipsInFilesAndPagesAreRefusedWithWhatToWrite(t *testing.T) {
	for _, test := range []struct{ keys, want string }{
		{`file = "/var/crash/*.core"; absent = true`, "write files = PATTERN"},
		{`absent = "True"; file = "/a/core.[0-9]"`, `holds "[0-9]", which nothing expands`},
		{`file = "/etc/{a,b}.conf"; absent = true`, "write each path out"},
		{`file = "/home/$USER/.rhosts"; absent = true`, "nothing expands"},
		{`file = "/etc/nologin "; absent = true`, `write "/etc/nologin"`},
		{`tls = "/etc/ssl/*.pem"; absent = true`, "takes no pattern"},
		{`file = "/a"; mode = 600; max_mode = 644`, "remove one"},
		{`file = "/a"; min_size = 100`, "a unit"},
		{`file = "/a"; never_matches = "/^root/"`, "without slashes"},
		{`file = "/a"; never_matches = '\s+'`, "never_matches holds \\s"},
		{`files = "/home/*/.rhosts"`, "only its last part"},
		{`files = "/var/backups/"`, "must end in a pattern"},
		{`files = "~"`, "must end in a pattern"},
		{`files = "*.sql"`, "absolute path"},
		{`files = "/a/**"`, "no folder below"},
		{`files = "/a/*.{log,tmp}"; min_count = 0; max_count = 3`, "nothing expands"},
		{`files = "/a/*.core "; absent = true`, "ends in a blank"},
		{`files = "/a/*"; max_count = 0`, "absent = true"},
		{`files = "/a/*"; min_count = 0`, "checks nothing"},
		{`files = "/a/*"; min_count = 3; max_count = 2`, "below min_count"},
		{`http = "http://a/"; host = "https://shop.test"`, "must be a name"},
		{`http = "http://a/"; host = "a\r\nCookie: b"`, "host "},
		{`http = "http://a/"; headers = "X-Frame-Options"`, "whole lines"},
		{`http = "http://a/"; headers = "A: b\nC: d"`, "whole lines"},
		{`http = "http://a/"; metric = "up"`, "needs min or max"},
		{`http = "http://a/"; max = 1`, "needs a metric"},
		{`http = "http://a/"; metric = "up"; max = nan`, "must be a number"},
		{`http = "http://a/"; metric = "up"; min = 2; max = 1`, "below min"},
		{`http = "http://a/"; metric = 'up{a=~"b"}'; min = 1`, "a name and any labels"},
		{`http = "http://a/"; metric = "up"; min = 1; absent = true`, "means nothing beside absent"},
		{`tls = "/a.pem"; starttls = "smtp"`, "not for a file"},
		{`connect = "a:1"; speaks = "postgresql"`, "one of: postgres"},
		{`connect = "a:1"; speaks = "redis"; absent = true`, "means nothing beside absent"},
	} {
		_, _, err := read("[[check]]\n" + strings.ReplaceAll(test.keys, "; ", "\n"))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.keys, err, test.want)
		}
	}
}

func TestAPatternForSecretsNeedsTheManifest(t *testing.T) {
	for keys, want := range map[string]capability.Class{
		`files = "/etc/ssl/private/*"; lacks = "a"`: capability.SecretAccess, `files = "/srv/.en*"; lacks = "a"`: capability.SecretAccess,
		`file = "/srv/.env"; never_matches = "a"`: capability.SecretAccess, `connect = "a:1"; speaks = "ssh"`: capability.NetworkRead,
		`http = "http://a/"; host = "b"`: capability.NetworkRead, `tls = "a:1"; starttls = "smtp"`: capability.NetworkRead,
		`files = "/etc/ssl/private/*"; max_age = "9d"`: "", `files = "/etc/nginx/*.conf"; lacks = "a"`: "",
	} {
		if got := cmp.Or(Classes([]Check{one(t, keys)})...); got != want {
			t.Errorf("%s needs %q", keys, got)
		}
	}
}

func TestChecksOfOneAddressThatAskDifferentThingsAllStay(t *testing.T) {
	var checks []Check
	for _, keys := range []string{
		`http = "http://a/m"`, `http = "http://a/m"; host = "B"`, `http = "http://a/m"; follow_redirects = true`,
		`http = "http://a/m"; metric = 'up{b="2", a="1"}'; min = 1`, `http = "http://a/m"; metric = 'up{a="1",b="2"}'; max = 1`,
		`connect = "a:1"`, `connect = "a:1"; speaks = "redis"`, `tls = "a:1"; server_name = "b"`, `tls = "a:1"; starttls = "smtp"`,
	} {
		checks = append(checks, one(t, keys))
	}
	var ids []string
	for _, check := range Merge(checks) {
		ids = append(ids, check.ID)
	}
	want := []string{
		"http:http://a/m", "http:http://a/m/host=b", "http:http://a/m/follow_redirects", `http:http://a/m/metric=up{a="1",b="2"}`,
		"connect:a:1", "connect:a:1/redis", "tls:a:1/b", "tls:a:1/smtp",
	}
	if !slices.Equal(ids, want) {
		t.Errorf("the ids are %q", ids)
	}
}

func TestTheReleasedScriptPassesNoFileOrPageThatItCannotJudge(t *testing.T) {
	answers := said{"files": "now 1\n1 81a0:7:4:1:app:adm", "contents": "found yes", "http": "failed refused", "connect": "connected"}
	for keys, wantPass := range map[string]bool{
		`file = "/a"; contains = "x"; max_mode = 644`: true, `file = "/a"; contains = "x"; never_matches = "y"`: false,
		`file = "/a"; min_size = "1B"`: false, `files = "/a/*"; absent = true`: false,
		`connect = "a:1"`: true, `connect = "a:1"; speaks = "redis"`: false, `tls = "a:1"; starttls = "smtp"; absent = true`: false,
		`http = "http://a/"; absent = true`: true, `http = "https://a/"; absent = true`: false, `http = "http://a/"; host = "b"; absent = true`: false,
	} {
		checks := []Check{one(t, keys)}
		e := Evidence{Target: "box", Lines: map[string][]string{}, Released: true}
		for q, at := range AskReleased(checks).places {
			e.Lines[strconv.Itoa(at.record)] = strings.Split(answers[q.kind]+"\nend", "\n")
		}
		outcome := Judge(checks, e)[0]
		if (outcome.Status == report.Pass) != wantPass || (!wantPass && !strings.Contains(outcome.Next.Command, "authorize box")) {
			t.Errorf("%s gives %+v", keys, outcome)
		}
	}
}

func TestACheckWithTheNameOfANewerOwnCheckStaysApartAndKeepsItsWaiver(t *testing.T) {
	own, waivers := report.Check{ID: "filesystems", Status: report.Fail}, []Waiver{{Check: "filesystems", Until: "2999-01-01"}}
	outcomes := []report.Check{own, outcomeOf(one(t, `file = "/a"; name = "filesystems"`), nil)}
	Waive(outcomes, waivers, now)
	if outcomes[0].Status != report.Fail || outcomes[1].ID != "declared:filesystems" || outcomes[1].Status != report.Skip {
		t.Errorf("with both, the waiver gives %+v", outcomes)
	}
	alone := []report.Check{own}
	Waive(alone, waivers, now)
	if alone[0].Status != report.Skip {
		t.Errorf("doctor's own check is not waived: %+v", alone)
	}
}
