//go:build linux

package ssh

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestTwentyCommandsAtOnceLoseNothing(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	var runs []*clitest.Running
	for i := range 20 {
		runs = append(runs, w.Start("add", fmt.Sprint("box", i), rig.Address("me", sshtest.Delay(t, server.Port, 0)),
			"--fingerprint", server.Keys[0].Fingerprint(), "--set", "connect_timeout=30s"))
	}
	for _, run := range runs {
		run.Reply().Exits(0)
	}
	if list := w.Run("list").Exits(0); strings.Count(list.Stdout, "pinned") != 20 {
		t.Errorf("want 20 pinned from %v", list)
	}
	w.Run("audit", "verify").Exits(0).Says("40 records")
}

func TestAKillInMidWriteLosesNothing(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	started := time.Now()
	u.Run("add", "web", "me@web.invalid").Exits(0)
	whole := time.Since(started)
	for i := range 60 {
		run := u.Start("set", "web", fmt.Sprint("port=", i+1))
		time.Sleep(min(whole, 100*time.Millisecond) * time.Duration(i) / 50)
		run.Process.Kill()
		finished := run.Reply().Status == 0
		if port := u.Run("list", "--json").Exits(0).Result().Identity.Port; finished && port != i+1 {
			t.Fatalf("set said that it had written port %d, but it is %d", i+1, port)
		}
	}
	u.Run("audit", "verify").Exits(0)
}

func TestAFullDiskLosesNothingAndMutatesNothing(t *testing.T) {
	w := rig.NewWorld(t)
	testenv.NeedRoot(t, "for a mount namespace")
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"LogLevel VERBOSE"}})
	w.Add("box", w.Lab.Anyone(), server)
	w.Run("doctor").Exits(0)
	sessions := server.Logged("Starting session")
	script := exec.Command("unshare", "--mount", "--propagation", "private", "sh", "-c", `
		cp -a home saved && mount -t tmpfs -o size=256k none home && cp -a saved/. home || exit
		cat /dev/zero >home/filler 2>/dev/null
		for command in "smoke box" "set box tags=a" "add other me@other.invalid"; do "$0" $command; echo "[exit $?]"; done
		rm home/filler
		diff -r saved/targets home/targets && cmp saved/known_hosts home/known_hosts && "$0" audit verify`, clitest.Binary(t))
	script.Env, script.Dir = w.Env, w.UserHome
	out, err := script.CombinedOutput()
	if err != nil || strings.Count(string(out), "[exit 1]") != 3 || strings.Count(string(out), "no space left") < 3 || server.Logged("Starting session") != sessions {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestNothingMutatesUnlessItsIntentIsOnRecord(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Doctor(w.Lab.Anyone(), server).Exits(0)
	os.Remove(w.Home + "/state/audit.jsonl")
	os.Mkdir(w.Home+"/state/audit.jsonl", 0o700)
	if w.Run("smoke", "--json").Fails(1, report.StateUnavailable); server.Logged("Accepted") != 1 {
		t.Error("smoke logged in")
	}
	if got := w.Run("doctor", "--json").Exits(0).Check("record"); got.Status != report.Warn {
		t.Errorf("got %+v", got)
	}
}

func TestAuditVerifyNamesAnEditedLine(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	u.Run("add", "web", "me@web.invalid").Exits(0)
	u.Run("smoke").Exits(4)
	u.Write("state/audit.jsonl", strings.Replace(u.Read("state/audit.jsonl"), `"deny"`, `"allow"`, 1))
	if err := u.Run("audit", "verify", "--json").Fails(1, report.AuditBroken); !strings.Contains(err.Message, "audit.jsonl:3:") {
		t.Errorf("got %+v", err)
	}
}
