//go:build linux

package check

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// A stallingHost has a /bin/sh that hangs in smoke's child process, when the
// temp folder is there.
type stallingHost struct {
	rig.World
	account string
	links   chan net.Conn
}

func newStallingHost(t *testing.T) stallingHost {
	w := rig.NewWorld(t)
	h := stallingHost{w, w.Lab.Add(sshtest.Account{}), make(chan net.Conn, 16)}
	shell, wrapper := w.Lab.Dir+"/dash", w.Lab.Path("wrapper")
	w.Lab.Run("cp", testenv.Need(t, "dash", "dash"), shell)
	w.Lab.Append(wrapper, "#!"+shell+"\ncase $2 in 'read -r line'*) : >stalled; sleep 600 ;; esac\nexec "+shell+" \"$@\"\n")
	server := w.Lab.OpenSSH(sshtest.Options{Prepare: fmt.Sprintf("chmod 755 %[1]s; mount --bind %[1]s /bin/sh", wrapper)})
	w.Register("box", h.account, sshtest.Listen(t, func(link net.Conn) {
		h.links <- link
		sshtest.Relay(link, server.Port, 0)
	}), server.Keys[0])
	w.Run("doctor").Exits(0)
	<-h.links
	return h
}

func (h stallingHost) startSmoke(t *testing.T, timeout string) (smoke *clitest.Running, folder string) {
	t.Helper()
	smoke = h.Start("smoke", "--json", "--timeout", timeout)
	testenv.Eventually(t, "smoke stalls", func() bool {
		if found, _ := filepath.Glob(h.Lab.Tmp + "/*/stalled"); len(found) > 0 {
			folder = filepath.Dir(found[0])
		}
		return folder != ""
	})
	return smoke, folder
}

func TestSmokeCleansUpAfterATimeout(t *testing.T) {
	h := newStallingHost(t)
	smoke, folder := h.startSmoke(t, "8s")
	if info, err := os.Stat(folder); err == nil && info.Mode().Perm() != 0o700 {
		t.Errorf("the folder has mode %v", info.Mode())
	}
	reply := smoke.Reply()
	if reply.Fails(1, report.ProbeTimeout); reply.Result().Cleanup != report.Confirmed {
		t.Errorf("unconfirmed: %v", reply)
	}
	h.LeavesNothing(t, h.account)
}

func TestSmokeCleansUpAfterCtrlC(t *testing.T) {
	h := newStallingHost(t)
	smoke, _ := h.startSmoke(t, "2m")
	smoke.Process.Signal(os.Interrupt)
	reply := smoke.Reply()
	if reply.Fails(130, report.Interrupted); reply.Result().Cleanup != report.Confirmed {
		t.Errorf("unconfirmed: %v", reply)
	}
	h.LeavesNothing(t, h.account)
}

func TestSmokeCleansUpAfterADroppedLinkAndDoesNotClaimToHaveSeenIt(t *testing.T) {
	h := newStallingHost(t)
	smoke, _ := h.startSmoke(t, "2m")
	(<-h.links).Close()
	reply := smoke.Reply()
	if reply.Fails(1, report.ConnectionClosed); reply.Result().Cleanup != report.Unconfirmed {
		t.Errorf("confirmed: %v", reply)
	}
	h.LeavesNothing(t, h.account)
}

func TestSmokeCleansUpAfterTheClientIsKilled(t *testing.T) {
	h := newStallingHost(t)
	smoke, _ := h.startSmoke(t, "2m")
	smoke.Process.Kill()
	smoke.Reply()
	h.LeavesNothing(t, h.account)
	h.Run("audit").Exits(0).Says("started")
	h.Run("cleanup").Exits(0)
	if leases, _ := os.ReadDir(h.Home + "/state/leases"); len(leases) > 0 {
		t.Errorf("leases: %v", leases)
	}
}

func TestCleanupRemovesWhatADeadRunLeftAndOnlyThat(t *testing.T) {
	h := newStallingHost(t)
	smoke, folder := h.startSmoke(t, "2m")
	h.Run("cleanup").Exits(0)
	if _, err := os.Stat(folder); err != nil {
		t.Fatal("a live run's folder was removed")
	}
	// As in a power cut: all are stopped first, so that none sees another die.
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range h.Lab.Processes(h.account) {
			syscall.Kill(pid, signal)
		}
	}
	smoke.Reply().Exits(1)

	lookalike := h.Lab.Tmp + "/spark-remote-" + strings.Repeat("a", 32)
	others := []string{h.Lab.Tmp + "/spark-remote-notes", lookalike + "-9999991", lookalike + "-9999992", h.Lab.Tmp + "/spark-remote-notes/kept"}
	h.Lab.Append(others[3], "")
	h.Lab.Run("mkdir", "-m", "777", others[1]) // another account's
	h.Lab.Run("ln", "-s", others[0], others[2])
	h.Lab.Run("chown", "-hR", "--reference", folder, others[0], others[2])
	if got := h.Run("doctor", "--json").Exits(0).Check("leftovers"); got.Status != report.Warn || got.Next.Command != "spark-remote cleanup box" {
		t.Errorf("got %+v", got)
	}
	h.Run("cleanup", "--dry-run").Exits(0).Says(filepath.Base(folder))
	h.Run("cleanup").Exits(0).Says(filepath.Base(folder))
	for _, path := range append(others, folder) {
		if _, err := os.Lstat(path); (err == nil) != (path != folder) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestNoMutationAfterAStaleDoctor(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Add("box", w.Lab.Anyone(), server)
	for _, test := range []struct {
		cause string
		spoil func()
	}{
		{"definition", func() { w.Run("set", "box", "connect_timeout=9s") }},
		{"manifest", func() { w.Run("set", "box", "manifest.inbound=public") }},
		{"no doctor", func() { w.Write("state/doctors/box.json", "{") }},
		{"future", func() {
			w.Write("state/doctors/box.json", strings.Replace(w.Read("state/doctors/box.json"), `"time":"2`, `"time":"3`, 1))
		}},
		{"latest doctor failed", func() { w.Run("doctor", "--timeout", "1ns").Exits(1) }},
		{"old (limit 1ms)", func() { w.Write("policy.toml", "doctor_max_age = \"1ms\"\n") }},
	} {
		w.Run("doctor").Exits(0)
		logins := server.Logged("Accepted")
		test.spoil()
		if err := w.Run("smoke", "--json").Fails(3, report.DoctorStale); !strings.Contains(err.Message, test.cause) || server.Logged("Accepted") != logins {
			t.Errorf("want %q and no login, got %q", test.cause, err.Message)
		}
	}
}

func TestFreshnessIsCheckedOnTheConnectionThatMutates(t *testing.T) {
	w := rig.NewWorld(t)
	first := w.Lab.OpenSSH(sshtest.Options{})
	w.Doctor(w.Lab.Anyone(), first).Exits(0)
	first.Stop()
	second := w.Lab.OpenSSH(sshtest.Options{Port: first.Port, Config: []string{"LogLevel VERBOSE"}})
	w.Lab.Append(w.Home+"/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", second.Port, second.Keys[0].Public()))
	if err := w.Run("smoke", "--json").Fails(3, report.DoctorStale); !strings.Contains(err.Message, "identity") || second.Logged("Starting session") > 0 {
		t.Errorf("got %q; the server saw:\n%s", err.Message, second.Log())
	}
}

func TestTheManifestIsACeiling(t *testing.T) {
	w := rig.NewWorld(t)
	w.Doctor(w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}), "manifest.filesystem=none").Exits(0)
	if err := w.Run("smoke", "--json").Fails(3, report.PolicyDenied); err.Next.Command != "spark-remote set box manifest.filesystem=temp" {
		t.Errorf("got %+v", err)
	}
	w.Run("audit", "--target", "box").Exits(0).Says("deny", "policy_denied")
}
