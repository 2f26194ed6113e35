//go:build linux

package check

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func promtool(t *testing.T, stdin string, args ...string) {
	command := exec.Command(testenv.Need(t, "promtool", "prometheus"), args...)
	command.Stdin = strings.NewReader(stdin)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func TestReportsKeepAHostsTextAsText(t *testing.T) {
	w := rig.NewWorld(t)
	server, account := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{})
	w.Register("good", account, server.Port, server.Keys[0])
	w.Box(account, server)
	w.Run("doctor", "--all").Exits(0)
	const odd = "<img src=x onerror=alert(1)>\"|`[a](b)\\"
	w.Declare(rig.Check("file", "/no/"+odd), rig.Check("process", "sshd"), rig.Check("mount", "/"))
	w.Write("../summary.md", "an earlier step\n")
	w.Run("doctor", "--all", "--report", "html=page.html", "--report", "markdown=summary.md", "--report", "prometheus=~/fleet.prom",
		"--report", "junit=out.xml").Exits(1)

	summary := w.Read("../summary.md")
	if !regexp.MustCompile("(?s)^an earlier step\n.*NOT READY: 1 of 2 targets.*`box`: NOT READY.*Next, ").MatchString(summary) ||
		strings.Contains(summary, "<img") || strings.Contains(summary, "[a](b)") {
		t.Error(summary)
	}
	metrics := w.Read("../fleet.prom")
	promtool(t, metrics, "check", "metrics")
	for _, want := range []string{
		`spark_remote_ready{target="box"} 0`, `spark_remote_ready{target="good"} 1`, `(b)\\",target="box"} 2`,
		"spark_remote_disk_free_bytes{", "spark_remote_disk_size_bytes{", "spark_remote_clock_skew_seconds{", "spark_remote_processes{",
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("no %s in\n%s", want, metrics)
		}
	}
	if page := w.Read("../page.html"); !strings.Contains(page, "&lt;img") || strings.Contains(page, "<img") {
		t.Error(page)
	}

	logins := server.Logged("Accepted")
	for _, bad := range []string{"html=no/such/page.html", "html=.", "markdown=no/such.md", "pdf=x", "html", "html=", ""} {
		w.Run("doctor", "--all", "--report", bad).Exits(2)
	}
	w.Run("doctor", "--all", "--report", "html=x", "--report", "junit=./x").Exits(2).Says("twice")
	if server.Logged("Accepted") != logins {
		t.Error("it logged in before it refused a report")
	}

	// A reader of the old file still has all of it.
	old, _ := os.Open(w.UserHome + "/fleet.prom")
	defer old.Close()
	w.Run("status", "good", "--report", "prometheus=fleet.prom").Exits(0)
	if info, _ := old.Stat(); info.Size() != int64(len(metrics)) || strings.Contains(w.Read("../fleet.prom"), "box") {
		t.Error("the file was not replaced whole")
	}
}

func TestTheExampleAlertsFire(t *testing.T) {
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
}

func TestNoReportKeepsAnOldPass(t *testing.T) {
	w := rig.NewWorld(t)
	server, account := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{})
	w.Box(account, server)
	reports := []string{"--junit", "a.xml", "--report", "junit=b.xml", "--report=html=page.html", "--report", "prometheus=m"}
	passes := map[string]string{"a.xml": `name="privilege"`, "b.xml": `name="privilege"`, "page.html": "privilege", "m": `ready{target="box"} 1`}
	wantPasses := func(when string, want bool) {
		t.Helper()
		for file, pass := range passes {
			if text := w.Read("../" + file); strings.Contains(text, pass) != want {
				t.Errorf("%s, %s holds:\n%.400s", when, file, text)
			}
		}
	}
	for _, early := range [][]string{{"nobody"}, {"--timeout", "soon"}, {"--no-such-flag"}, {"--identity-env", "UNSET"}} {
		w.Run(append([]string{"doctor"}, reports...)...).Exits(0)
		wantPasses("after a pass", true)
		if reply := w.Run(slices.Concat([]string{"doctor"}, early, reports)...); reply.Status == 0 {
			t.Fatal(reply)
		}
		wantPasses(fmt.Sprint("after ", early), false)
	}

	w.Run(append([]string{"doctor"}, reports...)...).Exits(0)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	w.Register("box", account, silent.Addr().(*net.TCPAddr).Port, server.Keys[0])
	running := w.Start(append([]string{"doctor"}, reports...)...)
	conn, _ := silent.Accept()
	defer conn.Close()
	running.Process.Kill()
	running.Reply()
	wantPasses("after a kill", false)
}
