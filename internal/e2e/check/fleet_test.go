//go:build linux

package check

import (
	"encoding/xml"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestSelection(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{})
	w.Register("a", account, server.Port, server.Keys[0], "tags=prod")
	w.Register("b", account, server.Port, server.Keys[0], "tags=test")
	w.Register("c", account, sshtest.FreePort(t), server.Keys[0], "tags=prod")
	for _, args := range [][]string{{"--failed"}, {"--tag", "none"}, {"a", "none"}} {
		w.Run(append([]string{"doctor", "--json"}, args...)...).Fails(2, report.TargetUnknown)
	}
	w.Run("doctor", "--json").Fails(2, report.Usage)
	w.Run("doctor", "a", "--all", "--json").Fails(2, report.Usage)
	for _, test := range []struct {
		command, want string
		status        int
	}{
		{"doctor b a b", "b a", 0}, {"doctor --all", "a b c", 1}, {"doctor --failed", "c", 1}, {"smoke --tag prod", "a c", 3},
		{"probe run doctor --tag test", "b", 0}, {"cleanup --failed", "c", 1},
	} {
		if got := rig.NamesIn(w.Run(strings.Fields(test.command + " --json")...).Exits(test.status)); got != test.want {
			t.Errorf("%s: got %s, want %s", test.command, got, test.want)
		}
	}
}

func TestAFleetReportPutsFailuresFirstAndGroupsThem(t *testing.T) {
	w := rig.NewWorld(t)
	account, server, closed := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}), sshtest.FreePort(t)
	w.Register("a-good", account, server.Port, server.Keys[0])
	w.Register("b-down", account, closed, server.Keys[0])
	w.Register("c-down", account, closed, server.Keys[0])
	w.Register("d-swapped", account, sshtest.Delay(t, server.Port, 0), w.Lab.Key)
	reply := w.Run("doctor", "--all").Exits(4).Says("b-down, c-down", "1 ready, 3 not", "next: spark-remote doctor --failed")
	if lines := strings.Split(reply.Stdout, "\n"); lines[0] != "read-only  doctor, 4 targets" || !strings.Contains(lines[1], "HOST KEY CHANGED") || reply.Stderr != "" {
		t.Errorf("got %v", reply)
	}
	w.AtTerminal("doctor", "--all").Reply().Exits(4).Says("4 of 4 done")
}

func TestJUnitHasASuiteATargetAndKeepsHostsTextAsText(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{})
	const forged = `]]></error><testcase name="forged"/>&`
	w.Register("bad", account, sshtest.Listen(t, func(conn net.Conn) {
		fmt.Fprint(conn, forged+"\x01\x1b[2J\xff\n")
		conn.Close()
	}), server.Keys[0])
	w.Register("good", account, server.Port, server.Keys[0], "expect.commands=no-such-program", "expect.ignore=clock")
	if w.Run("doctor", "--all", "--junit", "missing/out.xml", "--json").Fails(2, report.Usage); server.Logged("Accepted") > 0 {
		t.Error("it connected before it found the path unwritable")
	}
	checks := w.Run("doctor", "--all", "--junit", "out.xml", "--json").Exits(1).Report().Results[1].Checks
	var document struct {
		Suites []struct {
			Failures int `xml:"failures,attr"`
			Skipped  int `xml:"skipped,attr"`
			Cases    []struct {
				Error string `xml:"error"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(w.Read("../out.xml")), &document); err != nil || len(document.Suites) != 2 {
		t.Fatalf("%v:\n%s", err, w.Read("../out.xml"))
	}
	bad, good := document.Suites[0], document.Suites[1]
	if len(bad.Cases) != 1 || !strings.Contains(bad.Cases[0].Error, forged) || len(good.Cases) != len(checks) || good.Failures != 1 || good.Skipped == 0 {
		t.Errorf("got:\n%s", w.Read("../out.xml"))
	}
}

func TestADefaultSSHDDropsNobodyEvenWithFewOpenFiles(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{Config: []string{"MaxStartups 10:30:100"}})
	for i := range 40 {
		w.Register(fmt.Sprint("box", i), account, server.Port, server.Keys[0], "connect_timeout=30s")
	}
	w.Run("doctor", "--all", "--timeout", "2m").Exits(0).Says("40 ready")
	limited := exec.Command("sh", "-c", `ulimit -n 48 && exec "$0" doctor --all --timeout 2m --parallel 500`, clitest.Binary(t))
	limited.Env = w.Env
	if out, err := limited.CombinedOutput(); err != nil || strings.Contains(string(out), "record") || server.Logged("MaxStartups") > 0 {
		t.Errorf("%v:\n%s", err, out)
	}
}

// silentServer counts the connections that it holds without a word.
func silentServer(t *testing.T) (port int, held *atomic.Int32) {
	held = new(atomic.Int32)
	return sshtest.Listen(t, func(net.Conn) { held.Add(1) }), held
}

func TestWaitingInOurQueueUsesNoTimeout(t *testing.T) {
	w := rig.NewWorld(t)
	port, held := silentServer(t)
	for i := range 20 {
		w.Register(fmt.Sprint("box", i), "me", port, w.Lab.Key)
	}
	for _, result := range w.Run("doctor", "--all", "--timeout", "2s", "--json").Exits(1).Report().Results {
		if result.Error.Code != report.NoBanner || time.Duration(result.DurationMS)*time.Millisecond < 2*time.Second {
			t.Errorf("after %d ms: %+v", result.DurationMS, result.Error)
		}
	}
	if held.Load() != 20 {
		t.Errorf("%d targets had their turn", held.Load())
	}
}

func TestASlowServerDelaysOnlyItselfAndCtrlCPrintsWhatIsKnown(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{})
	port, held := silentServer(t)
	for i := range 30 {
		w.Register(fmt.Sprint("slow", i), account, port, w.Lab.Key, "connect_timeout=2m")
	}
	w.Register("z", account, server.Port, server.Keys[0])
	running := w.Start("doctor", "--all", "--timeout", "2m", "--json", "--junit", "out.xml")
	testenv.Eventually(t, "z is done", func() bool {
		return held.Load() >= 8 && strings.Contains(w.Read("state/audit.jsonl"), `"target":"z","action":"doctor"`)
	})
	running.Process.Signal(os.Interrupt)
	results := running.Reply().Exits(130).Report().Results
	done := slices.DeleteFunc(slices.Clone(results), func(r report.Result) bool { return r.Error != nil && r.Error.Code == report.Interrupted })
	if len(results) != 31 || len(done) != 1 || done[0].Error != nil || held.Load() != 8 || !strings.Contains(w.Read("../out.xml"), `name="z"`) {
		t.Errorf("%d connections; not interrupted: %+v", held.Load(), done)
	}
}
