//go:build linux

package ssh

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// paste runs a line in the user's shell, with the program on its PATH.
func paste(w rig.World, t *testing.T, line string) string {
	t.Helper()
	folder := filepath.Dir(clitest.Binary(t))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", "-c", `PATH=$0:$PATH; eval "$1"`, folder, line)
	command.WaitDelay = time.Minute
	command.Env, command.Dir, command.SysProcAttr = w.Env, w.UserHome, &syscall.SysProcAttr{Setsid: true}
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

// plainSSH is OpenSSH's client, which trusts what our known_hosts does.
func plainSSH(w rig.World, t *testing.T, key sshtest.Key, account string, port int, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), testenv.Need(t, "ssh", "openssh-client"), append([]string{"-F", "none", "-i", string(key), "-p", fmt.Sprint(port), "-l", account,
		"-o", "UserKnownHostsFile=" + w.Home + "/known_hosts", "-o", "UpdateHostKeys=no", "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "127.0.0.1"}, args...)...)
	command.Env = w.Env
	return command
}

func says(text string) func(net.Conn) { return func(conn net.Conn) { io.WriteString(conn, text) } }

func saysAndCloses(text string) func(net.Conn) {
	return func(conn net.Conn) {
		io.WriteString(conn, text)
		conn.(*net.TCPConn).CloseWrite()
	}
}

func TestWhatAnswersOnThePortIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		serve      func(net.Conn)
		code       report.Code
		says, next string
	}{
		"silence":             {says(""), report.NoBanner, "no SSH banner", "restart sshd"},
		"mail server":         {says("220 mail \x1b[2JESMTP\r\n"), report.NotSSH, "220 mail ESMTP", "ss -ltnp"},
		"web server":          {saysAndCloses("HTTP/1.1 400 Bad Request\r\n\r\n"), report.NotSSH, "HTTP/1.1 400", "ss -ltnp"},
		"endless text":        {says(strings.Repeat("tarpit\r\n", 50_000)), report.NotSSH, "tarpit", "ss -ltnp"},
		"SSH 1":               {saysAndCloses("SSH-1.5-Ancient\n"), report.NotSSH, "version 2", "ss -ltnp"},
		"closed at once":      {saysAndCloses(""), report.ConnectionClosed, "without a word", "journalctl"},
		"penalty":             {saysAndCloses("Not allowed at this time\r\n"), report.ConnectionClosed, "penalty", "persource"},
		"closed after banner": {saysAndCloses("SSH-2.0-Brief\r\n"), report.ConnectionClosed, "key exchange", "journalctl"},
		"stall after banner":  {says("notice\r\nSSH-2.0-Slow\r\n"), report.HandshakeTimeout, "key exchange", "restart sshd"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Register("box", "someone", sshtest.Listen(t, c.serve), w.Lab.Key, "connect_timeout=2s")
			rig.WantNext(t, w.Run("doctor", "--json", "--timeout", "3s").Says(c.says).Omits(`\u001b`).Fails(1, c.code), report.Target, c.next)
		})
	}
}

func TestAClosedPortPassesOnceSSHDStarts(t *testing.T) {
	w := rig.NewWorld(t)
	port, hostKey := sshtest.FreePort(t), w.Lab.NewKey("ed25519", "")
	w.Register("box", w.Lab.Anyone(), port, hostKey)
	rig.WantNext(t, w.Run("doctor", "--json").Fails(1, report.ConnectionRefused), report.Target, "systemctl start sshd")
	w.Run("doctor").Says("next, on box: sudo systemctl start")
	w.Lab.OpenSSH(sshtest.Options{Port: port, Keys: []sshtest.Key{hostKey}})
	w.Run("doctor").Exits(0)
}

// A listener whose queue is full drops further SYNs, as a firewall does.
func TestDroppedPacketsAreAConnectTimeout(t *testing.T) {
	w := rig.NewWorld(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	raw, _ := listener.SyscallConn()
	raw.Control(func(fd uintptr) { syscall.Listen(int(fd), 0) })
	for range 200 {
		conn, err := net.DialTimeout("tcp", listener.Addr().String(), 500*time.Millisecond)
		if err != nil {
			break
		}
		defer conn.Close()
	}
	w.Register("box", "someone", listener.Addr().(*net.TCPAddr).Port, w.Lab.Key, "connect_timeout=1s")
	rig.WantNext(t, w.Run("doctor", "--json").Says("firewall").Fails(1, report.ConnectTimeout), report.Target, "nft list ruleset")
}

// Go's resolver fails a .onion name without sending a query.
func TestANameThatDoesNotResolve(t *testing.T) {
	w := rig.NewWorld(t)
	w.Env = append(w.Env, "GODEBUG=netdns=go")
	w.Register("box", "someone", 22, w.Lab.Key, "host=nowhere.onion.")
	w.Write("known_hosts", "nowhere.onion. "+w.Lab.Key.Public())
	rig.WantNext(t, w.Run("doctor", "--json").Fails(1, report.DNSFailed), report.Client, "nslookup nowhere.onion")
}

func TestMaxStartupsIsNamed(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"MaxStartups 1"}})
	idle, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", server.Port))
	if err != nil {
		t.Fatal(err)
	}
	defer idle.Close()
	idle.Read(make([]byte, 1))
	rig.WantNext(t, w.Doctor("someone", server).Says("MaxStartups").Fails(1, report.ConnectionClosed), report.Target, "maxstartups")
}

func TestAlgorithms(t *testing.T) {
	for config, want := range map[string]report.Status{
		"KexAlgorithms diffie-hellman-group16-sha512": report.Pass, "KexAlgorithms diffie-hellman-group-exchange-sha256": report.Pass,
		"KexAlgorithms diffie-hellman-group14-sha1": report.Warn, "MACs hmac-sha1": report.Warn, "HostKeyAlgorithms ssh-rsa": report.Warn,
		"MACs hmac-sha1,hmac-sha2-512\nHostKeyAlgorithms ssh-rsa,rsa-sha2-256\nKexAlgorithms diffie-hellman-group14-sha1,ecdh-sha2-nistp521": report.Pass,
		"KexAlgorithms diffie-hellman-group1-sha1": report.Fail, "Ciphers aes128-cbc": report.Fail, "MACs hmac-md5": report.Fail,
	} {
		t.Run(config, func(t *testing.T) {
			w := rig.NewWorld(t)
			hostKey := w.Lab.NewKey(map[bool]string{true: "rsa", false: "ed25519"}[strings.Contains(config, "rsa")], "")
			reply := w.Doctor(w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{Config: []string{config, "Ciphers aes128-ctr"}, Keys: []sshtest.Key{hostKey}}))
			if want == report.Fail {
				rig.WantNext(t, reply.Says("it offers: "+strings.Fields(config)[1]).Fails(1, report.NoCommonAlgorithm), report.Target, "sshd -T")
			} else if check := reply.Exits(0).Check("algorithms"); check.Status != want {
				t.Errorf("%+v", check)
			}
		})
	}
}

// counted relays to a server, and counts the connections.
func counted(t *testing.T, server *sshtest.Server) (port int, connections *atomic.Int32) {
	connections = new(atomic.Int32)
	return sshtest.Listen(t, func(client net.Conn) {
		connections.Add(1)
		sshtest.Relay(client, server.Port, 0)
	}), connections
}

func TestProbeFaults(t *testing.T) {
	t.Run("timeout", func(t *testing.T) {
		w := rig.NewWorld(t)
		w.Lab.Append(w.Lab.Dir+"/slow", "#!/bin/sh\nexec sleep 30\n")
		server := w.Lab.OpenSSH(sshtest.Options{Prepare: fmt.Sprintf("chmod 755 %s/slow; mount --bind %[1]s/slow /usr/bin/sha256sum", w.Lab.Dir)})
		w.Register("box", w.Lab.Anyone(), server.Port, server.Keys[0])
		rig.WantNext(t, w.Run("doctor", "--json", "--timeout", "4s").Fails(1, report.ProbeTimeout), report.Client, "doctor box --timeout")
	})
	t.Run("answer cut short", func(t *testing.T) {
		w := rig.NewWorld(t)
		server := w.Lab.OpenSSH(sshtest.Options{Config: []string{`ForceCommand sh -c "$SSH_ORIGINAL_COMMAND" | head -n 3`}})
		rig.WantNext(t, w.Doctor(w.Lab.Anyone(), server).Fails(1, report.ProbeIncomplete), report.Client, "doctor box")
	})
	t.Run("expectation", func(t *testing.T) {
		w := rig.NewWorld(t)
		w.Doctor(w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}), "expect.commands=no-such-tool").Says("no-such-tool").Fails(1, report.CheckFailed)
	})
	t.Run("folder stays", func(t *testing.T) {
		w := rig.NewWorld(t)
		account, server := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{Prepare: "mount --bind /usr/bin/true /usr/bin/rm"})
		w.Doctor(account, server).Exits(0)
		err := w.Run("smoke", "--json").Fails(1, report.CleanupUnconfirmed)
		rig.WantNext(t, err, report.Client, "cleanup box")
	})
	t.Run("noisy login and noexec temp folder", func(t *testing.T) {
		w := rig.NewWorld(t)
		account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "printf 'hello, no newline'\n"}})
		w.Add("box", account, w.Lab.OpenSSH(sshtest.Options{Prepare: "mount -t tmpfs -o noexec,size=256m none /tmp"}))
		if check := w.Run("smoke", "--doctor", "--json").Exits(0).Check("shell"); check.Status != report.Warn {
			t.Errorf("%+v", check)
		}
	})
	t.Run("client killed", func(t *testing.T) {
		w := rig.NewWorld(t)
		w.Lab.Append(w.Lab.Dir+"/slow", "#!/bin/sh\n: >/tmp/hanging\nexec sleep 100\n")
		account, server := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{Prepare: fmt.Sprintf("chmod 755 %s/slow; mount --bind %[1]s/slow /usr/bin/df", w.Lab.Dir)})
		w.Register("box", account, server.Port, server.Keys[0])
		run := w.Start("doctor")
		testenv.Eventually(t, "the probe hangs", func() bool { return strings.Contains(w.Lab.Run("ls", w.Lab.Tmp), "hanging") })
		run.Process.Kill()
		run.Wait()
		testenv.Eventually(t, "the probe has ended", func() bool { return len(w.Lab.Processes(account)) == 0 })
	})
}
