//go:build linux

package check

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/importer/goss"
	"github.com/spark-remote/spark-remote/report"
)

// gossScene makes what testdata/goss.txt speaks of, and returns what its variables stand for.
func gossScene(t *testing.T, w rig.World) *strings.Replacer {
	dir := w.Lab.Path("scene")
	w.Lab.Append(dir+"/conf", "Port 22\nshell = sbin/nologin\nworkers  8\n# debug\n!important\n")
	w.Lab.Append(dir+"/crlf", "debug = on\r\n")
	w.Lab.Append(dir+"/empty", "")
	w.Lab.Run("chmod", "644", dir+"/conf", dir+"/crlf", dir+"/empty")
	w.Lab.Run("ln", "-s", "conf", dir+"/link")
	w.Lab.Run("ln", "-s", "gone", dir+"/dangling")
	for _, at := range [][2]string{
		{"tcp4", "127.0.0.1:7001"}, {"tcp4", "127.0.0.2:7001"}, {"tcp4", "0.0.0.0:7002"},
		{"tcp6", "[::1]:7003"}, {"tcp", ":7004"},
	} {
		listener, err := net.Listen(at[0], at[1])
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
	}
	site := http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/moved":
			http.Redirect(reply, request, "/", http.StatusFound)
		case "/away":
			http.Redirect(reply, request, "http://"+strings.Replace(request.Host, "127.0.0.1", "localhost", 1), http.StatusFound)
		default:
			reply.Header().Set("Content-Type", "text/plain; charset=utf-8")
			fmt.Fprintln(reply, "welcome to", request.Host)
		}
	})
	plain, secure := httptest.NewServer(site), httptest.NewTLSServer(site)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)

	w.Lab.Run("cp", "/bin/sleep", dir+"/goss-awake")
	w.Lab.Run("cp", "/bin/sleep", dir+"/goss-stopped")
	for name, signal := range map[string]syscall.Signal{"goss-awake": syscall.SIGCONT, "goss-stopped": syscall.SIGSTOP} {
		sleeper := exec.CommandContext(t.Context(), filepath.Join(dir, name), "300")
		if err := sleeper.Start(); err != nil {
			t.Fatal(err)
		}
		sleeper.Process.Signal(signal)
		t.Cleanup(func() { sleeper.Wait() })
	}
	version, err := exec.Command("dpkg-query", "-W", "-f", "${Version}", "openssh-server").Output()
	if err != nil {
		t.Fatal(err)
	}
	_, bare, _ := strings.Cut(string(version), ":")
	return strings.NewReplacer("$DIR", dir, "$HTTPS", secure.URL, "$HTTP", plain.URL,
		"$VERSION", string(version), "$BARE_VERSION", bare)
}

// goss is in no package that CI could install, so its verdicts are on record.
// With SPARK_REMOTE_GOSS set to the program, the record is compared with it too.
func TestAnImportGivesTheGossVerdictOrNamesTheDifference(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	w.OpenSSHBox()
	data, err := os.ReadFile("testdata/goss.txt")
	if err != nil {
		t.Fatal(err)
	}
	row := regexp.MustCompile(`(?m)^(pass|fail) (.*?)(?: +# (.*))?$`)
	rows := row.FindAllStringSubmatch(gossScene(t, w).Replace(string(data)), -1)
	ownName := regexp.MustCompile(`(?m)^name = .*\n`)
	var checks []string
	for i, row := range rows {
		verdict, gossfile, difference := row[1], w.UserFile("goss.yaml", row[2]), row[3]
		if program := os.Getenv("SPARK_REMOTE_GOSS"); program != "" {
			validate := exec.Command(program, "--gossfile", gossfile, "validate")
			out, _ := validate.CombinedOutput()
			if validate.ProcessState.ExitCode() != map[string]int{"pass": 0, "fail": 1}[verdict] {
				t.Errorf("goss does not agree with the record %s\n%s", row[0], out)
			}
		}
		profile, err := goss.Convert(gossfile)
		if err != nil || len(profile.LeftOut) > 0 || !strings.Contains(strings.Join(profile.Differences, "\n"), difference) {
			t.Errorf("%s: %v, %q, %q", row[0], err, profile.LeftOut, profile.Differences)
			continue
		}
		for n, check := range strings.Split(ownName.ReplaceAllString(profile.Text, ""), "[[check]]")[1:] {
			checks = append(checks, fmt.Sprintf("\n[[check]]%sname = 'row %d.%d'\n", check, i, n))
		}
	}
	w.Declare(checks...)
	outcomes := doctorAgain(w).Exits(1).Result().Checks
	for i, row := range rows {
		verdict, summaries := "pass", ""
		for _, outcome := range outcomes {
			if strings.HasPrefix(outcome.ID, fmt.Sprintf("row %d.", i)) {
				summaries += outcome.Summary + "\n"
				if outcome.Status != report.Pass {
					verdict = "fail"
				}
			}
		}
		if agrees, shouldAgree := verdict == row[1], row[3] == ""; agrees != shouldAgree || summaries == "" {
			t.Errorf("%s\nwe say %s: %s", row[0], verdict, summaries)
		}
	}
}

func TestNoProfileIsWrittenThatATargetCouldNotUse(t *testing.T) {
	w := rig.NewWorld(t)
	for limit, size := range map[string]struct{ tests, bytes int }{
		"1024 KiB": {600, 2000}, "768 KiB": {450, 2000}, "5000": {5001, 1},
	} {
		var text strings.Builder
		for i := range size.tests {
			fmt.Fprintf(&text, "  /srv/%d: {exists: true, contents: [%s]}\n", i, strings.Repeat("x", size.bytes))
		}
		gossfile := w.UserFile("goss.yaml", "file:\n"+text.String())
		w.Run("import", "goss", gossfile, "--profile", "big").Exits(2).Says("not written", limit)
		w.Run("profile", "list").Exits(0).Omits("big")
	}
}
