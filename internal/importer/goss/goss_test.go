package goss

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

func convertFiles(t *testing.T, files ...string) (Profile, error) {
	dir := t.TempDir()
	for i, text := range files {
		os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(text), 0o644)
	}
	return Convert(filepath.Join(dir, "0.yaml"))
}

// checksOf gives each check on one line.
func checksOf(profile Profile) []string {
	checks := strings.Split(profile.Text, "[[check]]\n")[1:]
	for i := range checks {
		check, _, _ := strings.Cut(checks[i], "\n\n")
		checks[i] = strings.ReplaceAll(strings.TrimSpace(check), "\n", ", ")
	}
	return checks
}

func TestWhatFitsIsConvertedAndTheRestIsNamed(t *testing.T) {
	profile, err := convertFiles(t, `
file:
  /etc/app.conf:
    exists: true
    mode: 0640
    owner: root
    group: adm
    size: 12
    sha256: ""
    contents: [listen, "!debug", '/^workers \d+$/', "!/x+/", '/a\B/']
  /gone: {exists: false, contents: []}
  /skipped: {exists: true, skip: true}
port:
  tcp:22: {listening: true}
  tcp6:22: {listening: true}
  udp:22: {listening: false}
  tcp:80: {listening: true, ip: [127.0.0.1]}
  tcp6:80: {listening: false}
service:
  telnet: {running: false, enabled: false}
package:
  nginx: {installed: true, versions: {semver-constraint: ">1.0.0"}}
kernel-param:
  net.ipv4.ip_forward: {value: 0}
http:
  http://127.0.0.1/healthz: {status: 200, body: [ok], timeout: 5000, allow-insecure: false}
  http://127.0.0.1/admin: {status: 200, username: ann, password: hunter2}
  http://169.254.169.254/: {status: 200}
command:
  queue: {exec: "queue --password hunter2", exit-status: 0}
user:
  app: {exists: true, uid: 1}
gossfile:
  "1.*": {}
`, `{"user": {"app": {"exists": true, "uid": 7, "groups": ["adm"]}}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		`file = "/etc/app.conf", mode = "0640", owner = "root:adm", contains = ["listen"], lacks = ["debug"], matches = ["^workers [0-9]+\u000D?$"], never_matches = ["x+"]`,
		`file = "/gone", absent = true`, "port = 22", `port = 22, absent = true, protocol = "udp", name = "port udp:22"`,
		`port = 80, address = "127.0.0.1"`, `service = "telnet", absent = true, enabled = false`, `package = "nginx"`,
		`sysctl = "net.ipv4.ip_forward", value = "0"`, `http = "http://127.0.0.1/healthz", status = 200, follow_redirects = true, contains = ["ok"]`,
		`user = "app", uid = 7, groups = ["adm"]`,
	}
	if got := checksOf(profile); !slices.Equal(got, want) {
		t.Errorf("the checks are\n%s", strings.Join(got, "\n"))
	}
	leftOut := strings.Join(profile.LeftOut, "\n")
	named := []string{"its size", "its sha256 is an empty", "pattern 5", "/skipped", "tcp6:80", "its versions", "/admin", "169.254", `command "queue"`, "gives it again"}
	for _, part := range named {
		if !strings.Contains(leftOut, part) || strings.Contains(leftOut, "hunter2") || len(profile.LeftOut) != len(named) {
			t.Fatalf("want %q in\n%s", part, leftOut)
		}
	}
}

func TestNoTemplateIsEvaluated(t *testing.T) {
	t.Setenv("CANARY", "sang")
	profile, err := convertFiles(t, `
file:
  /plain:
    exists: true
  /{{ getEnv "CANARY" }}:
    exists: true
  /read:
    exists: true
    contents:
      - {{ readFile "/etc/hostname" }}
{{- if eq .Env.CANARY "sang" }}
  /conditional:
    exists: true
{{- end }}
  /partly:
    exists: true
    {{ if .Vars.strict }}
    mode: "0600"
    {{ end }}
  /after:
    exists: true
`)
	if got := checksOf(profile); err != nil || !slices.Equal(got, []string{`file = "/plain"`, `file = "/after"`}) || len(profile.LeftOut) != 4 {
		t.Errorf("got %q and %q, %v", got, profile.LeftOut, err)
	}
}

func TestAFileThatNeedsRenderingSaysSo(t *testing.T) {
	const plain = "user:\n  root: {exists: true}\n"
	for _, text := range []string{
		plain + "command:\n{{ if .Vars.rare }}\n  echo a ? b : c:\n    exit-status: 0\n{{ end }}\n",
		plain + "{{ .Vars.kind }}:\n  a: {exists: true}\n",
		plain + "gossfile:\n  {{ .Env.ROLE }}.yaml: {}\n",
		plain + "file:\n  /a: &a\n    exists: true\n    contents: {have-patterns: [{{ .Vars.a }}]}\n  /b: &b {<<: *a}\n  /c: {<<: *b}\n",
	} {
		profile, err := convertFiles(t, text)
		if said := fmt.Sprint(err, profile.LeftOut); !strings.Contains(said, "goss render") || profile.Checks > 1 {
			t.Errorf("%q gave %d checks: %s", text, profile.Checks, said)
		}
	}
}

func TestEachDifferenceIsNamedOnceAndBesideItsChecks(t *testing.T) {
	profile, err := convertFiles(t, `
addr:
  tcp://127.0.0.1:1: {reachable: false, timeout: 1500}
  tcp://127.0.0.1:2: {reachable: false}
mount:
  /srv: {exists: true, usage: {lt: 90}}
user:
  app: &self {exists: true, <<: *self}
`)
	want := []string{
		`addr "tcp://127.0.0.1:1": ` + string(roundsTimeout),
		`addr "tcp://127.0.0.1:1", addr "tcp://127.0.0.1:2": ` + string(wantsRefusal),
		`mount "/srv": ` + string(countsAsDF),
	}
	if err != nil || !slices.Equal(profile.Differences, want) || len(profile.LeftOut) > 0 {
		t.Errorf("got %q and %q, %v", profile.Differences, profile.LeftOut, err)
	}
	for _, part := range []string{string(wantsRefusal) + ".\n[[check]]", `timeout = "2s"`, `min_free = "10%"`} {
		if !strings.Contains(profile.Text, part) {
			t.Errorf("want %q in\n%s", part, profile.Text)
		}
	}
}

func TestABrokenGossfileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"fiel:\n  /a: {exists: true}\nuser:\n  a: {exists: true}": `0.yaml:1: "fiel" is no type of goss; the nearest is "file"`,
		"": "no test", "command:\n  a: {}": "no test", "- a": "mapping of types", "file: [a]": "mapping of tests", "file:\n\t/a: {}": "not with tabs",
		"```yaml\nuser: {}\n```": "Markdown", "user:\n  a:\u00a01\n  b: {}": "no-break space",
		"gossfile: {0.yaml: {}}": "loop", "gossfile: {other.yaml: {}}": "no file fits", "user: {}\n---\nfile: {}": "second YAML document",
	} {
		if _, err := convertFiles(t, text); !fault.Is(err, report.ConfigInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
