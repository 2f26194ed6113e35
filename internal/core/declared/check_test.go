package declared

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

var now = time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)

func read(text string) ([]Check, []Waiver, error) {
	var document struct {
		Check tomlfile.Unread `toml:"check"`
		Waive tomlfile.Unread `toml:"waive"`
	}
	file, err := tomlfile.Decode("web.toml", []byte(text), 1, &document)
	if err != nil {
		return nil, nil, err
	}
	checks, err := ReadChecks(file, "")
	if err != nil {
		return nil, nil, err
	}
	waivers, err := ReadWaivers(file, "", []string{"secrets"})
	return checks, waivers, err
}

// one reads a check whose keys are written with "; " between them.
func one(t testing.TB, keys string) Check {
	t.Helper()
	checks, _, err := read("[[check]]\n" + strings.ReplaceAll(keys, "; ", "\n"))
	if err != nil {
		t.Fatalf("%s: %v", keys, err)
	}
	return checks[0]
}

// said holds the target's lines by the kind of question, with newlines between them.
type said map[string]string

// A row is a check, an answer, and the start of the outcome's "STATUS: SUMMARY".
type row struct {
	keys string
	said said
	want string
}

func outcomeOf(check Check, answers said) report.Check {
	e := Evidence{Lines: map[string][]string{}, Now: now, Offers: strings.Fields(answers["offers"])}
	e.Logs = strings.Fields(answers["logs"])
	for q, at := range Ask([]Check{check}).places {
		if text, answered := answers[q.kind]; answered {
			lines := strings.Split(text, "\n")
			if !slices.Contains(lines, "late") {
				lines = append(lines, "end")
			}
			e.Lines[strconv.Itoa(at.record)] = lines
		}
	}
	return Judge([]Check{check}, e)[0]
}

// judgeRows also holds each check to the rule that it can't pass with no answer.
func judgeRows(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		check := one(t, r.keys)
		outcome := outcomeOf(check, r.said)
		if got := fmt.Sprintf("%s: %s", outcome.Status, outcome.Summary); !strings.HasPrefix(got, r.want) {
			t.Errorf("%s\n got %s\nwant %s", r.keys, got, r.want)
		}
		if (outcome.Status == report.Pass) != (outcome.Next == nil) {
			t.Errorf("%s: it is %s, with the next command %v", r.keys, outcome.Status, outcome.Next)
		}
		if silent := outcomeOf(check, nil); silent.Status == report.Pass || !strings.HasPrefix(silent.Summary, "could not look") {
			t.Errorf("%s: with no answer it gives %+v", r.keys, silent)
		}
	}
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	for _, test := range []struct{ keys, want string }{
		{`fiel = "/a"`, `:2: fiel is no subject of a check; the nearest is "file"`},
		{`absent = true`, ":1: a check needs one of"},
		{`file = "/a"; port = 1`, ":3: port is a second subject"},
		{`file = "/a"; group = "adm"`, `owner = "USER:GROUP"`},
		{`port = 22; mode = "0644"`, ":3: mode is no key of a port check, which takes"},
		{`file = "/a"; contain = "x"`, `the nearest is "contains"`},
		{`file = "/a"; use = ["web"]`, "belongs above"},
		{`file = "a"`, "absolute path"},
		{`file = ["/a", "/b"]`, "one value"},
		{`file = "/a"; mode = "rw-r--r--"`, "octal digits"},
		{`file = "/a"; mode = 999`, "octal digits"},
		{`file = "/a"; mode = "0644"; absent = true`, "means nothing beside absent"},
		{`file = "/a"; max_age = 5`, "a unit"},
		{`file = "/a"; sha256 = "abc"`, "64 hexadecimal"},
		{`file = "/a"; contains = []`, "empty list"},
		{`file = "/a"; contains = [""]`, "empty text"},
		{`file = "/a"; matches = ["("]`, "not a POSIX"},
		{`file = "/a"; matches = ['\d+']`, "write [0-9]"},
		{`file = "/a"; level = "info"`, "fail, warn"},
		{`file = "/a"; name = "privilege"`, "doctor's own"},
		{`file = "/a"; owner = {user = "a"}`, "only plain keys"},
		{`port = 70000`, "1 to 65535"},
		{`port = "tcp:22"`, "only the number"},
		{`service = "nginx*"`, "each unit"},
		{`package = "a"; version = "~1.2"`, ">=3.0.11"},
		{`user = "1000"`, "uid"},
		{`package = "openssh*"`, "each package"},
		{`sysctl = "kernel/../../../etc/shadow"`, "not a name"},
		{`mount = "/a"; min_free = "110%"`, "5GiB"},
		{`http = "example.com/healthz"`, "must be a URL"},
		{`http = "file:///etc/shadow"`, "must be a URL"},
		{`http = "http://ann:hunter2@example.com/"`, "secret"},
		{`http = "http://example.com/"; timeout = "5m"`, "at most 1m"},
		{`tls = "example.com"`, "HOST:PORT"},
		{`dns = "192.0.2.1"`, "write a name"},
		{`ssh_offers = "a,b"`, "one name"},
		{`port = 22; [[check]]; port = "22"`, `:3: the check "port:22" is also at line 1`},
		{`port = 22; [[waive]]; check = "privilege"; until = 2027-01-01; reason = "x"`, "can never be waived"},
		{`port = 22; [[waive]]; check = "port:22"; until = "01/02/2027"; reason = "x"`, "2027-03-01"},
		{`port = 22; [[waive]]; check = "port:22"; until = 2027-01-01`, ":3: a waiver needs"},
	} {
		_, _, err := read("[[check]]\n" + strings.ReplaceAll(test.keys, "; ", "\n"))
		if !fault.Is(err, report.ConfigInvalid) || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", test.keys, err, test.want)
		}
	}
	if _, _, err := read("[check]\nport = 22"); err == nil || !strings.Contains(err.Error(), "double brackets") {
		t.Errorf("single brackets give %v", err)
	}
}

// Nothing here is dialled or resolved.
func TestLinkLocalAndMetadataAddressesAreRefusedInAnySpelling(t *testing.T) {
	for _, host := range []string{
		"169.254.169.254", "[::ffff:169.254.169.254]", "[fd00:ec2::254]", "[fe80::1]", "Metadata.Google.Internal.",
		"2852039166", "0xa9fea9fe", "169.254.43518", "0251.0376.0251.0376", "0.0.0.0", "%31%36%39.254.169.254",
	} {
		for _, keys := range []string{`http = "http://%s/"`, `connect = "%s:80"`, `tls = "%s:443"`, `dns = "%s"`} {
			if _, _, err := read("[[check]]\n" + fmt.Sprintf(keys, host)); err == nil {
				t.Errorf(keys+" is accepted", host)
			}
		}
	}
}

func TestSpellingsThatPeopleTypeMeanTheSame(t *testing.T) {
	for _, alike := range [][]string{
		{`port = 443`, `port = "443"`, `port = " 443"`, `port = 443; protocol = "TCP"; absent = "false"`},
		{`file = "/a"; mode = "0640"`, `file = "/a"; mode = "640"`, `file = "/a"; mode = 640`, `file = "/a"; mode = 0o640`},
		{`file = "/a"; contains = ["x"]`, `file = '/a'; contains = "x"`},
		{`sysctl = "a.b"; value = "1"`, `sysctl = "a.b"; value = 1`},
		{`mount = "/a"; options = ["ro", "nodev"]`, `mount = "/a/"; options = "ro,nodev"`},
	} {
		want := one(t, alike[0])
		for _, keys := range alike[1:] {
			if got := one(t, keys); got.ID != want.ID || !reflect.DeepEqual(got.assertion, want.assertion) {
				t.Errorf("%s is not %s", keys, alike[0])
			}
		}
	}
	inline, _, err := read("check = [\n{port = 1},\n{port = 2, absent = true},\n]")
	if err != nil || len(inline) != 2 || !inline[1].absent || inline[1].Origin.Line != 3 {
		t.Errorf("inline tables give %+v, %v", inline, err)
	}
}

func TestOnlyLookingIntoASecretOrDiallingOutNeedsTheManifest(t *testing.T) {
	for keys, want := range map[string]capability.Class{
		`file = "/srv/app/.env"; mode = "0600"`: "", `file = "/etc/motd"; contains = "a"`: "", `tls = "/etc/ssl/private/a.pem"`: "",
		`file = "/etc/./shadow"; contains = "a"`: capability.SecretAccess, `file = "/run/a/../secrets/b"; lacks = "a"`: capability.SecretAccess,
		`file = "/srv/app/.env"; lacks = "a"`: capability.SecretAccess, `file = "/etc//shadow"; matches = "a"`: capability.SecretAccess,
		`tls = "a:1"`: capability.NetworkRead, `dns = "a"`: capability.NetworkRead,
	} {
		if got := cmp.Or(Classes([]Check{one(t, keys)})...); got != want {
			t.Errorf("%s needs %q", keys, got)
		}
	}
}

func TestQuestionsAreASCIIAndDoNotDependOnOrderOrExpectations(t *testing.T) {
	testenv.Property(t, func(r *rapid.T) {
		var checks, stricter []Check
		name := rapid.StringN(1, 20, -1).Filter(func(text string) bool { return !strings.Contains(text, "\x00") && !strings.Contains(text, "; ") })
		for _, text := range rapid.SliceOfN(name, 1, 5).Draw(r, "names") {
			checks = append(checks, one(t, "file = "+tomlfile.Quote("/"+text)))
			stricter = slices.Insert(stricter, 0, one(t, "mode = 600; file = "+tomlfile.Quote("/"+text)))
		}
		input := Ask(checks).Input
		if input != Ask(stricter).Input || !regexp.MustCompile(`^1,files,8(,[\w/.:@+=\\-]+)+$`).MatchString(input) {
			r.Fatalf("the questions are %q and %q", input, Ask(stricter).Input)
		}
	})
}

func TestAWaiverHoldsThroughItsDay(t *testing.T) {
	for until, want := range map[string]string{
		"2027-01-15": "skip: waived through 2027-01-15 (OPS-12); broken",
		"2027-01-14": "fail: broken; its waiver (OPS-12) expired after 2027-01-14",
	} {
		outcomes := []report.Check{{ID: "a", Status: report.Fail, Summary: "broken"}, {ID: "b", Status: report.Fail}}
		Waive(outcomes, []Waiver{{Check: "a", Until: until, Reason: "OPS-12"}}, now)
		if got := fmt.Sprintf("%s: %s", outcomes[0].Status, outcomes[0].Summary); got != want || outcomes[1].Status != report.Fail {
			t.Errorf("got %s", got)
		}
	}
}

// A sandbox has checks of its own that can't be waived, under names that a host's profile may waive.
func TestAnIdleWaiverIsShownAndWaivesNothing(t *testing.T) {
	waivers := []Waiver{{Check: "secrets", Until: "2999-01-01"}, {Check: "file:/secret", Until: "2999-01-01"}}
	waivers[0].MarkIdle([]string{"file:/secret"})
	outcomes := []report.Check{{ID: "secrets", Status: report.Fail}}
	if Waive(outcomes, waivers, now); outcomes[0].Status != report.Fail {
		t.Error(outcomes)
	}
	lines := IdleWaivers("box", waivers)
	if len(lines) != 1 || lines[0].Status != report.Skip || !strings.Contains(lines[0].Summary, `nearest is "file:/secret"`) {
		t.Error(lines)
	}
}
