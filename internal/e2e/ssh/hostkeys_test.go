//go:build linux

package ssh

import (
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func pinLine(server *sshtest.Server, key sshtest.Key) string {
	return fmt.Sprintf("[127.0.0.1]:%d %s\n", server.Port, key.Public())
}

// wantNoLogin needs a server at LogLevel DEBUG, which logs every attempt.
func wantNoLogin(t *testing.T, server *sshtest.Server) {
	t.Helper()
	if server.Logged("userauth-request") > 0 || server.Logged("SSH2_MSG_KEXINIT") == 0 {
		t.Errorf("want a handshake and no login in:\n%s", server.Log())
	}
}

func TestAnyOneOfAHostsKeysCanBePinned(t *testing.T) {
	w := rig.NewWorld(t)
	keys := []sshtest.Key{w.Lab.NewKey("ed25519", ""), w.Lab.NewKey("ecdsa", ""), w.Lab.NewKey("ecdsa", "", "-b", "384"), w.Lab.NewKey("rsa", "")}
	server := w.Lab.OpenSSH(sshtest.Options{Keys: keys})
	w.Register("box", w.Lab.Anyone(), server.Port, keys[0])
	for i, key := range keys {
		w.Write("known_hosts", "")
		pasted := []string{key.Public(), w.Lab.Run("ssh-keygen", "-lf", string(key))}[i%2]
		w.Run("trust", "box", "--fingerprint", pasted).Exits(0)
		if got := w.Run("doctor", "--json").Exits(0).Result().Identity.HostKey; got != key.Fingerprint() || strings.Count(w.Read("known_hosts"), "\n") != 1 {
			t.Errorf("pinned %s, saw %s", key.Fingerprint(), got)
		}
	}
	// A second type joins the first. Twins behind a load balancer are pinned by hand.
	w.Run("trust", "box", "--fingerprint", keys[0].Fingerprint()).Exits(0)
	w.Write("known_hosts", pinLine(server, w.Lab.Key)+w.Read("known_hosts"))
	w.Lab.Run("ssh-keygen", "-q", "-H", "-f", w.Home+"/known_hosts")
	w.Run("doctor").Exits(0).Says(keys[0].Fingerprint())
	w.Run("trust", "box", "--json", "--fingerprint", w.Lab.Run("ssh-keygen", "-E", "md5", "-lf", string(keys[0]))).Says("MD5").Fails(2, report.Usage)
}

func TestAnUnpinnedHostIsNotEvenDialled(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	port, connections := counted(t, server)
	w.Run("add", "box", rig.Address(w.Lab.Anyone(), port), "-i", string(w.Lab.Key), "--set", rig.AnyPrivilege()).Exits(0).Says("spark-remote trust box")
	err := w.Run("doctor", "--json").Fails(4, report.HostKeyUntrusted)
	if w.Run("trust", "box", "--json").Fails(4, report.HostKeyUntrusted); connections.Load() > 0 {
		t.Error("it connected")
	}
	w.AtTerminal(strings.Fields(err.Next.Command)[1:]...).Answer("Paste that line", server.Keys[0].Fingerprint()+"\n").Reply().Exits(0)
	w.Run("doctor").Exits(0)
}

func TestAChangedKeyIsReplacedOnlyOnPurpose(t *testing.T) {
	for _, c := range [][2]string{{"ed25519", "[127.0.0.1]:%d"}, {"rsa", "[127.0.0.1]:%d"}, {"ed25519", "[127.0.0.*]:%d"}} {
		t.Run(c[0]+c[1], func(t *testing.T) {
			w := rig.NewWorld(t)
			old, account, server := w.Lab.NewKey(c[0], ""), w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{Config: []string{"LogLevel DEBUG"}})
			offered := server.Keys[0].Fingerprint()
			w.Register("box", account, server.Port, old)
			w.Write("known_hosts", fmt.Sprintf(c[1]+" %s", server.Port, old.Public()))
			before := configuration(w)
			for _, args := range [][]string{
				{"doctor"}, {"cleanup"}, {"smoke", "--doctor"}, {"trust", "box", "--fingerprint", offered}, {"trust", "box", "--fingerprint", old.Fingerprint()},
				{"add", "twin", rig.Address(account, server.Port), "--fingerprint", offered},
			} {
				if next := w.Run(append(args, "--json")...).Fails(4, report.HostKeyChanged).Next; next.Command != "spark-remote trust box --replace" {
					t.Errorf("%q suggests %q", args, next.Command)
				}
			}
			w.Run("trust", "box", "--replace", "--json").Fails(4, report.HostKeyUntrusted)
			w.Run("trust", "box", "--replace", "--json", "--fingerprint", w.Lab.Key.Fingerprint()).Fails(4, report.HostKeyUntrusted)
			if wantNoLogin(t, server); !maps.Equal(before, configuration(w)) {
				t.Errorf("a refusal changed the home: %v", configuration(w))
			}

			w.Run("trust", "box", "--replace", "--fingerprint", offered).Exits(0)
			w.Run("doctor").Exits(0)
			server.Stop()
			w.Lab.OpenSSH(sshtest.Options{Port: server.Port, Keys: []sshtest.Key{old}})
			w.Run("doctor", "--json").Fails(4, report.HostKeyChanged)
		})
	}
}

func TestAnRSAHostThatBecameDropbearHasChanged(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Add(sshtest.Account{}), w.Lab.Dropbear()
	w.Register("box", account, server.Port, w.Lab.NewKey("rsa", ""))
	w.Run("doctor", "--json").Fails(4, report.HostKeyChanged)
	w.Run("trust", "box", "--replace", "--json", "--fingerprint", w.Lab.Key.Fingerprint()).Fails(4, report.HostKeyUntrusted)
	w.Run("trust", "box", "--replace", "--fingerprint", server.Keys[0].Fingerprint()).Exits(0)
	w.Run("smoke", "--doctor").Exits(0)
}

func TestARevokedKeyCannotBeTrustedAgain(t *testing.T) {
	w := rig.NewWorld(t)
	revoked := w.Lab.NewKey("ecdsa", "")
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"LogLevel DEBUG"}, Keys: []sshtest.Key{w.Lab.NewKey("ed25519", ""), revoked}})
	w.Register("box", w.Lab.Anyone(), server.Port, revoked)
	w.Write("known_hosts", pinLine(server, revoked)+"@revoked * "+revoked.Public()[:100])
	w.Run("doctor", "--json").Says("known_hosts:2").Fails(2, report.ConfigInvalid)
	w.Write("known_hosts", pinLine(server, revoked)+"@revoked * "+revoked.Public())
	rig.WantNext(t, w.Run("doctor", "--json").Says("line 2").Fails(4, report.HostKeyRevoked), report.Client, "trust box --replace")
	rig.WantNext(t, w.Run("trust", "box", "--replace", "--json", "--fingerprint", revoked.Fingerprint()).Fails(4, report.HostKeyRevoked), report.Target, "ssh-keygen")
	w.AtTerminal("trust", "box", "--replace").Answer("Paste that line", server.Keys[0].Fingerprint()+"\n").Reply().Exits(0).Omits(revoked.Fingerprint())
	wantNoLogin(t, server)
	if w.Run("doctor").Exits(0); !strings.Contains(w.Read("known_hosts"), "@revoked") {
		t.Error("the revocation was lost")
	}
}

func TestHostCertificates(t *testing.T) {
	w := rig.NewWorld(t)
	authority, account := w.Lab.NewKey("ed25519", ""), w.Lab.Anyone()
	covered := "@cert-authority * " + authority.Public() + "\n"
	certified := func(principal, validity, config string) *sshtest.Server {
		key := w.Lab.NewKey("ed25519", "")
		w.Lab.Run("ssh-keygen", "-q", "-s", string(authority), "-h", "-I", "box", "-n", principal, "-V", validity, string(key)+".pub")
		server := w.Lab.OpenSSH(sshtest.Options{Keys: []sshtest.Key{key}, Config: []string{"HostCertificate " + string(key) + "-cert.pub", config}})
		w.Register("box", account, server.Port, key)
		w.Write("known_hosts", covered)
		return server
	}
	certified("127.0.0.1", "-1h:+1h", "")
	w.Run("doctor").Exits(0).Says("certified by ED25519 " + authority.Fingerprint())
	w.Write("known_hosts", covered+"@revoked * "+authority.Public()+"\n")
	w.Run("doctor", "--json").Fails(4, report.HostKeyRevoked)
	certified("db.example.com", "-1h:+1h", "")
	w.Run("doctor", "--json").Says("db.example.com").Fails(4, report.HostKeyUntrusted)

	// A host that shows nothing but a lapsed certificate can still be pinned by its key.
	server := certified("127.0.0.1", "-2h:-1h", "HostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com")
	w.Run("doctor", "--json").Says("expired").Fails(4, report.HostKeyUntrusted)
	w.Write("known_hosts", "")
	w.Run("trust", "box", "--fingerprint", server.Keys[0].Fingerprint()).Exits(0)
	w.Run("doctor").Exits(0)

	server = w.OpenSSHBox()
	w.Write("known_hosts", covered)
	w.Run("doctor", "--json").Says("no certificate, and no pin").Fails(4, report.HostKeyUntrusted)
	w.Run("trust", "box", "--fingerprint", server.Keys[0].Fingerprint()).Exits(0)
	w.Run("doctor").Exits(0)
}

func TestAnIPv6PinIsOneThatSSHReads(t *testing.T) {
	w := rig.NewWorld(t)
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		testenv.Skip(t, "needs IPv6 on loopback")
	}
	listener.Close()
	server := w.Lab.OpenSSH(sshtest.Options{Address: "::1"})
	w.Run("add", "box", fmt.Sprintf("%s@[0:0::1]:%d", w.Lab.Anyone(), server.Port), "-i", string(w.Lab.Key), "--set", rig.AnyPrivilege(), "--fingerprint", server.Keys[0].Fingerprint()).Exits(0)
	w.Run("doctor").Exits(0)
	w.Lab.Run("ssh-keygen", "-F", fmt.Sprintf("[::1]:%d", server.Port), "-f", w.Home+"/known_hosts")
}
