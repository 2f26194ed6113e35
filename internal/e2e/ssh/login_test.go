//go:build linux

package ssh

import (
	"errors"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// ownEtc gives a server a copy of /etc, in its mount namespace, that an administrator can change.
const ownEtc = "mkdir /run/etc; cp -a /etc/. /run/etc; mount --bind /run/etc /etc\n"

func TestLoginFaultsAreFixedByTheirNextCommand(t *testing.T) {
	for name, c := range map[string]struct {
		account sshtest.Account
		code    report.Code
		says    string
	}{
		"key not installed": {sshtest.Account{}, report.AuthRejected, "does not say why"},
		"nologin shell":     {sshtest.Account{Shell: "/usr/sbin/nologin"}, report.AccountUnavailable, "nologin"},
		"restricted shell":  {sshtest.Account{Shell: "/bin/rbash"}, report.ShellUnusable, "restricted"},
		"expired account":   {sshtest.Account{Shadow: "*:19000:0:99999:7::1:"}, report.AccountUnavailable, "has expired"},
		"expired password":  {sshtest.Account{Shadow: "*:0:0:99999:7:::"}, report.AccountUnavailable, "password of"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			testenv.Need(t, "sudo", "sudo")
			account, admin := w.Lab.Add(c.account), w.Lab.Add(sshtest.Account{Superuser: true})
			if c.code == report.AuthRejected {
				os.WriteFile(w.Lab.Dir+"/"+account+"/.ssh/authorized_keys", []byte("# no last newline"), 0o600)
			}
			server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"UsePAM yes", "AuthorizedKeysFile .ssh/authorized_keys"},
				Prepare: ownEtc + "printf '%s required pam_unix.so\\n' auth account session >/etc/pam.d/sshd"})
			err := w.Doctor(account, server).Says(c.says).Fails(1, c.code)
			rig.WantNext(t, err, report.Target, account)
			if out, failed := plainSSH(w, t, w.Lab.Key, admin, server.Port, err.Next.Command).CombinedOutput(); failed != nil {
				t.Fatalf("%s: %v: %s", err.Next.Command, failed, out)
			}
			w.Run("doctor").Exits(0)
		})
	}
}

func TestLoginFaultsAreNamed(t *testing.T) {
	pam := func(module string) string {
		return ownEtc + "echo 'System is booting up.' >/run/nologin; printf '%s\\n' 'auth required pam_permit.so' 'account required " + module + "' >/etc/pam.d/sshd"
	}
	for name, c := range map[string]struct {
		account         sshtest.Account
		config, prepare string
		code            report.Code
		says, next      string
		retriable       bool
	}{
		"booting":         {config: "UsePAM yes", prepare: pam("pam_nologin.so"), code: report.AccountUnavailable, says: "banner: System is booting up.", next: "nologin", retriable: true},
		"denied by PAM":   {config: "UsePAM yes\nBanner /etc/hosts", prepare: pam("pam_deny.so"), code: report.AccountUnavailable, says: "hung up", next: "journalctl"},
		"false as shell":  {account: sshtest.Account{Shell: "/bin/false"}, code: report.AccountUnavailable, says: "/bin/false", next: "getent passwd"},
		"root forbidden":  {account: sshtest.Account{Superuser: true}, config: "PermitRootLogin no", code: report.AuthRejected, says: "PermitRootLogin", next: "journalctl"},
		"passwords only":  {config: "PubkeyAuthentication no\nPasswordAuthentication yes", code: report.AuthRejected, says: "only: password", next: "pubkeyauth"},
		"second factor":   {config: "PasswordAuthentication yes\nAuthenticationMethods publickey,password", code: report.AuthRejected, says: "also wants password", next: "authenticationmethods"},
		"one try allowed": {config: "MaxAuthTries 1\nAuthorizedKeysFile none", code: report.AuthRejected, says: "does not say why", next: "authorized_keys"},
		"sftp only":       {config: "ForceCommand internal-sftp", code: report.ForcedCommand, says: "only use sftp", next: "ForceCommand"},
		"cloud image":     {config: `ForceCommand echo 'Please login as the user "admin".'`, code: report.ForcedCommand, says: "Please login as the user", next: "ForceCommand"},
		"appliance":       {config: "ForceCommand echo '% Invalid input detected'", code: report.ShellUnusable, says: "POSIX", next: "/bin/sh"},
		"no sessions":     {config: "MaxSessions 0", code: report.ShellUnusable, says: "MaxSessions", next: "maxsessions"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(c.account)
			err := w.Doctor(account, w.Lab.OpenSSH(sshtest.Options{Config: []string{c.config}, Prepare: c.prepare})).Says(c.says).Fails(1, c.code)
			if rig.WantNext(t, err, report.Target, c.next); err.Retriable != c.retriable {
				t.Errorf("retriable is %t", err.Retriable)
			}
		})
	}
}

func TestARejectedLoginIsNeverTriedAgain(t *testing.T) {
	for _, kind := range []string{"OpenSSH", "Dropbear"} {
		t.Run(kind, func(t *testing.T) {
			w := rig.NewWorld(t)
			server := w.StartServer(kind)
			port, connections := counted(t, server)
			w.Register("box", "nobody-here", port, server.Keys[0])
			w.Run("doctor", "--json", "--wait", "20s").Says("user name is wrong", "tried ED25519 "+w.Lab.Key.Fingerprint()+" as nobody-here").Fails(1, report.AuthRejected)

			// With many keys, the server hangs up before it has seen them all.
			w.Run("set", "box", "identity_file=").Exits(0)
			crowdAgent(w, t, 12)
			w.Run("doctor", "--json", "--wait", "20s").Fails(1, report.AuthRejected)
			if connections.Load() != 2 {
				t.Errorf("two doctors made %d connections", connections.Load())
			}
		})
	}
}

func TestABannerIsShownAsTextAndDecidesNothing(t *testing.T) {
	w := rig.NewWorld(t)
	banner, token := w.Lab.Path("banner"), "ghp_"+strings.Repeat("aB3x", 9)
	w.Lab.Append(banner, "If your account has expired, call us.\x1b]0;title\a\n"+token+"\nREADY\n"+strings.Repeat("more\n", 2000))
	w.Doctor("nobody-here", w.Lab.OpenSSH(sshtest.Options{Config: []string{"Banner " + banner}})).Fails(1, report.AuthRejected)
	if reply := w.Run("doctor").Says("banner: If your account has expired").Omits("\x1b", "\a", token, "\nREADY"); len(reply.Stdout) > 3000 {
		t.Errorf("%d bytes of output", len(reply.Stdout))
	}
}

// standIn registers "box" on a server of the library's, for what no server that we can install does.
func standIn(w rig.World, t *testing.T, config *ssh.ServerConfig, serve func(*ssh.ServerConn, <-chan ssh.NewChannel, <-chan *ssh.Request)) {
	hostKey := w.Lab.NewKey("ed25519", "")
	signer, err := ssh.ParsePrivateKey([]byte(w.Lab.Run("cat", string(hostKey))))
	if err != nil {
		t.Fatal(err)
	}
	config.AddHostKey(signer)
	w.Register("box", "someone", sshtest.Listen(t, func(conn net.Conn) {
		if server, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
			serve(server, channels, requests)
		}
	}), hostKey)
}

func TestWindowsIsNamed(t *testing.T) {
	w := rig.NewWorld(t)
	standIn(w, t, &ssh.ServerConfig{ServerVersion: "SSH-2.0-OpenSSH_for_Windows_9.5", NoClientAuth: true}, func(*ssh.ServerConn, <-chan ssh.NewChannel, <-chan *ssh.Request) {})
	w.Run("doctor", "--json").Says("Windows").Fails(1, report.ShellUnusable)
}

func TestALoginThatWaitsForApprovalShowsItsLink(t *testing.T) {
	w := rig.NewWorld(t)
	standIn(w, t, &ssh.ServerConfig{
		NoClientAuth:   true,
		BannerCallback: func(ssh.ConnMetadata) string { return "To go on, visit https://login.example.com/a/1\n" },
		NoClientAuthCallback: func(ssh.ConnMetadata) (*ssh.Permissions, error) {
			<-t.Context().Done()
			return nil, errors.New("not approved")
		},
	}, nil)
	if err := w.Run("doctor", "--json", "--timeout", "4s").Says("approval", "https://login.example.com/a/1").Fails(1, report.HandshakeTimeout); !err.NeedsHuman {
		t.Error("an agent is not told to ask a person")
	}
}

func TestAServerGetsOneExecAndCanOpenNothing(t *testing.T) {
	w := rig.NewWorld(t)
	crowdAgent(w, t, 1)
	seen := make(chan string, 20)
	standIn(w, t, &ssh.ServerConfig{NoClientAuth: true}, func(server *ssh.ServerConn, channels <-chan ssh.NewChannel, global <-chan *ssh.Request) {
		defer close(seen)
		for _, kind := range []string{"auth-agent@openssh.com", "x11", "session", "forwarded-tcpip"} {
			if _, _, err := server.OpenChannel(kind, nil); err == nil {
				seen <- "opened " + kind
			}
		}
		for channel := range channels {
			seen <- channel.ChannelType()
			session, requests, _ := channel.Accept()
			for request := range requests {
				seen <- request.Type
				if request.Reply(true, nil); request.Type == "exec" {
					session.Close()
				}
			}
		}
		for request := range global {
			seen <- request.Type
		}
	})
	w.Run("doctor", "--json").Fails(1, report.ConnectionClosed)
	var all []string
	for event := range seen {
		all = append(all, event)
	}
	if got := strings.Join(all, " "); got != "session exec" {
		t.Errorf("the server saw: %s", got)
	}
}
