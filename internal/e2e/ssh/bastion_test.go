//go:build linux

package ssh

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func wantHop(t *testing.T, err *report.Error, hop string) *report.Error {
	t.Helper()
	if err.Hop != hop {
		t.Errorf("want hop %q in %+v", hop, err)
	}
	return err
}

func TestEachHopHasItsOwnPinAndKeyAndNoAgent(t *testing.T) {
	w := rig.NewWorld(t)
	crowdAgent(w, t, 1)
	account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": `echo "[$SSH_AUTH_SOCK]" >>/tmp/logins` + "\n"}})
	own, keys := w.Lab.NewKey("ed25519", ""), w.Lab.Path("keys")
	w.Lab.Append(keys, own.Public()+"\n")
	outer, inner := w.Lab.Dropbear(), w.Lab.OpenSSH(sshtest.Options{})
	middle := w.Lab.OpenSSH(sshtest.Options{Config: []string{"AuthorizedKeysFile " + keys, "MaxSessions 0", "LogLevel DEBUG"}})
	w.Add("outer", account, outer)
	w.Add("middle", account, middle, "--jump", "outer", "-i", string(own))
	w.Add("inner", account, inner, "--jump", "middle")
	if via := w.Run("doctor", "inner", "--json").Exits(0).Result().Identity.Via; !slices.Equal(via, []string{"outer", "middle"}) {
		t.Errorf("via %v", via)
	}
	if logins := w.Lab.Run("cat", w.Lab.Tmp+"/logins"); logins != "[]\n" || middle.Logged("ctype session") > 0 {
		t.Errorf("want one session, on the last host, with no agent: %q", logins)
	}

	w.Run("set", "middle", "identity_file="+string(w.Lab.Key)).Exits(0)
	wantHop(t, w.Run("doctor", "inner", "--json").Fails(1, report.AuthRejected), "middle")
	w.Run("doctor", "inner").Says("next, on middle:")
	w.Run("set", "outer", "identity_file=/nowhere").Exits(0)
	wantHop(t, w.Run("doctor", "inner", "--json").Fails(1, report.KeyMissing), "outer")
	w.Run("set", "outer", "identity_file="+string(w.Lab.Key)).Exits(0)
	w.Write("known_hosts", pinLine(outer, outer.Keys[0])+pinLine(middle, outer.Keys[0])+pinLine(inner, inner.Keys[0]))
	rig.WantNext(t, wantHop(t, w.Run("doctor", "inner", "--json").Fails(4, report.HostKeyChanged), "middle"), report.Client, "trust middle --replace")
	w.Write("known_hosts", pinLine(inner, inner.Keys[0]))
	wantHop(t, w.Run("doctor", "inner", "--json").Fails(4, report.HostKeyUntrusted), "middle")
	if inner.Logged("Accepted") != 1 {
		t.Errorf("a faulty chain reached the last host:\n%s", inner.Log())
	}
}

func TestFaultsBehindAJumpHostAreTheTargets(t *testing.T) {
	for _, kind := range []string{"OpenSSH", "Dropbear"} {
		t.Run(kind, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{})
			w.Add("gate", account, w.StartServer(kind))
			for code, port := range map[report.Code]int{report.ConnectionRefused: sshtest.FreePort(t), report.NoBanner: sshtest.Listen(t, says(""))} {
				w.Register("box", account, port, w.Lab.Key, "jump=gate", "connect_timeout=2s")
				wantHop(t, w.Run("doctor", "box", "--json").Fails(1, code), "")
			}
			w.Register("box", account, w.StartServer(kind).Port, w.Lab.Key, "jump=gate")
			wantHop(t, w.Run("doctor", "box", "--json").Fails(4, report.HostKeyChanged), "")
		})
	}
}

func TestAJumpHostThatWillNotOrCannotForward(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Anyone()
	w.Register("gate", account, 22, w.Lab.Key)
	w.Register("box", account, sshtest.FreePort(t), w.Lab.Key, "jump=gate")
	for _, config := range []string{"AllowTcpForwarding no", "PermitOpen 127.0.0.1:1"} {
		server := w.Lab.OpenSSH(sshtest.Options{Config: []string{config}})
		w.Register("gate", account, server.Port, server.Keys[0])
		rig.WantNext(t, wantHop(t, w.Run("doctor", "box", "--json").Fails(1, report.JumpForbidden), "gate"), report.Target, "permitopen")
	}
	server := w.Lab.OpenSSH(sshtest.Options{Prepare: ownEtc + "echo 'hosts: files' >/etc/nsswitch.conf"})
	w.Register("gate", account, server.Port, server.Keys[0])
	w.Run("set", "box", "host=nowhere.invalid", "port=22").Exits(0)
	w.Lab.Append(w.Home+"/known_hosts", "nowhere.invalid "+w.Lab.Key.Public()+"\n")
	rig.WantNext(t, wantHop(t, w.Run("doctor", "box", "--json").Fails(1, report.DNSFailed), "gate"), report.Target, "getent hosts nowhere.invalid")
}

func TestAFleetSharesOneLoginToItsJumpHost(t *testing.T) {
	w := rig.NewWorld(t)
	account, gate := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{})
	inner := w.Lab.OpenSSH(sshtest.Options{Config: []string{"MaxStartups 10"}})
	port, connections := counted(t, gate)
	w.Register("gate", account, port, gate.Keys[0])
	names := []string{"set"}
	for i := range 16 {
		names = append(names, fmt.Sprint("web", i))
		w.Register(names[i+1], account, inner.Port, inner.Keys[0])
	}
	w.Run(append(names, "jump=gate", "tags=web", "connect_timeout=1m")...).Exits(0)
	w.Run("doctor", "--tag", "web", "--parallel", "16", "--timeout", "2m").Exits(0)
	w.Run("set", "gate", "user=nobody-here").Exits(0)
	for _, result := range w.Run("doctor", "--tag", "web", "--parallel", "2", "--wait", "20s", "--json").Exits(1).Report().Results {
		wantHop(t, result.Error, "gate")
	}
	if connections.Load() != 2 {
		t.Errorf("two runs made %d connections to the jump host", connections.Load())
	}
}

func TestJumpCyclesAndLongChainsAreRefused(t *testing.T) {
	w := rig.NewWorld(t)
	port := sshtest.FreePort(t)
	hop := func(from, to int) {
		w.Write(fmt.Sprintf("targets/h%d.toml", from), fmt.Sprintf("version = 1\nhost = \"127.0.0.1\"\nport = %d\nuser = \"u\"\njump = \"h%d\"\n", port, to))
	}
	w.Register("h0", "u", port, w.Lab.Key)
	for i := 1; i <= 9; i++ {
		hop(i, i-1)
	}
	w.Run("doctor", "h9", "--json").Says("limit of 8").Fails(2, report.ConfigInvalid)
	w.Run("set", "h0", "jump=h2", "--json").Says("cycle").Exits(2)
	hop(0, 2)
	w.Env = append(w.Env, "EDITOR=sed -i.old /^jump/d")
	paste(w, t, w.Run("doctor", "h2", "--json").Says("h2 → h1 → h0 → h2").Fails(2, report.ConfigInvalid).Next.Command)
	w.Run("show", "h2").Exits(0)
}
