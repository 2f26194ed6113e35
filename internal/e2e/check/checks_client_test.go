//go:build linux

package check

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func TestWeakCryptographyWarnsAndStrictFailsIt(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{
		Keys:   []sshtest.Key{w.Lab.NewKey("rsa", "", "-b", "1024")},
		Config: []string{"KexAlgorithms diffie-hellman-group14-sha1"},
	})
	reply := w.Doctor(w.Lab.Anyone(), server).Exits(0)
	rig.Finds(t, reply, "algorithms", report.Warn, "diffie-hellman-group14-sha1")
	rig.Finds(t, reply, "identity", report.Warn, "1024 bits")
	if source := reply.Check("algorithms").Source; source != report.Client {
		t.Errorf("the source is %s", source)
	}
	if failure := doctorAgain(w, "--strict").Fails(1, report.CheckFailed); !strings.HasPrefix(failure.Message, "identity: ") {
		t.Errorf("got %+v", failure)
	}
	w.Run("smoke", "box", "--json").Fails(3, report.DoctorStale)
}

func TestStrictPassesWhenNothingWarns(t *testing.T) {
	w := rig.NewWorld(t)
	// The checks that depend on the state of this machine are left out.
	reply := w.Doctor(w.Lab.Add(sshtest.Account{}), w.Prepared(""), "expect.ignore=tmp,disk,memory,listeners,gpu")
	rig.Finds(t, reply, "algorithms", report.Pass)
	doctorAgain(w, "--strict").Exits(0)

	w.Write("known_hosts", strings.TrimSpace(w.Read("known_hosts"))+" unverified 2025-01-02\n")
	rig.Finds(t, doctorAgain(w, "--strict").Exits(1), "identity", report.Warn, "nobody has verified")
}

func TestOneHostKeyOnTwoMachinesWarns(t *testing.T) {
	w := rig.NewWorld(t)
	account, key := w.Lab.Add(sshtest.Account{}), w.Lab.NewKey("ed25519", "")
	examine := func(name, machineID string, want report.Status, says string) {
		top := w.Lab.Path("etc")
		w.Lab.Append(top+"/machine-id", machineID+"\n")
		server := w.Lab.OpenSSH(sshtest.Options{Keys: []sshtest.Key{key}, Prepare: rig.Overlay(top+":"+w.Lab.Etc, "/etc")})
		w.Register(name, account, server.Port, key)
		rig.Finds(t, w.Run("doctor", name, "--json").Exits(0).Omits(machineID), "identity", want, says)
	}
	examine("first", "5d41402abc4b2a76b9719d911017c592", report.Pass, "pinned")
	examine("alias", "5d41402abc4b2a76b9719d911017c592", report.Pass, "pinned")
	examine("clone", "7d793037a0760186574b0282f2f435e7", report.Warn, "first has the same host key")
	rig.Finds(t, w.Run("doctor", "first", "--json"), "identity", report.Warn, "clone has the same host key")
}

func TestWaitPollsABootingMachineAndNothingElse(t *testing.T) {
	for _, c := range []struct {
		name, wait      string
		booting, status int // how many connections are dropped first; the exit status
		code            report.Code
	}{
		{"comes up", "2m", 2, 0, ""},
		{"never does", "1s", 1000, 1, report.ConnectionClosed},
		{"with another key", "2m", 1, 4, report.HostKeyChanged},
		{"and refuses the login", "2m", 1, 1, report.AuthRejected},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := rig.NewWorld(t)
			account, server := w.Lab.Anyone(), w.Prepared("")
			var connections atomic.Int32
			port := sshtest.Listen(t, func(conn net.Conn) {
				if int(connections.Add(1)) > c.booting {
					sshtest.Relay(conn, server.Port, 0)
				} else {
					conn.Close()
				}
			})
			pin := server.Keys[0]
			if c.code == report.HostKeyChanged {
				pin = w.Lab.NewKey("ed25519", "")
			} else if c.code == report.AuthRejected {
				account = fmt.Sprint(account, "-unknown")
			}
			w.Register("box", account, port, pin)
			if reply := doctorAgain(w, "--wait", c.wait).Exits(c.status); c.code != "" {
				reply.Fails(c.status, c.code)
			}
			if got := int(connections.Load()); c.code != report.ConnectionClosed && got != c.booting+1 {
				t.Errorf("connected %d times, want %d", got, c.booting+1)
			}
		})
	}
}
