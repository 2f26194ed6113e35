//go:build linux

package ssh

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// A certified is a world in which each host has its own authorized_keys, and CI has a key in $CI_KEY.
type certified struct {
	rig.World
	t       *testing.T
	account string
	key     sshtest.Key
	by      string
	servers map[string]*sshtest.Server
}

func newCertified(t *testing.T) *certified {
	w := rig.NewWorld(t)
	c := &certified{
		World: w, t: t, account: w.Lab.Add(sshtest.Account{Files: map[string]string{".ssh/rc": rig.Trespass}}),
		key: w.Lab.NewKey("ed25519", ""), by: string(w.Lab.Key), servers: map[string]*sshtest.Server{},
	}
	text, _ := os.ReadFile(string(c.key))
	w.Env = append(w.Env, "CI_KEY="+string(text))
	return c
}

func (c *certified) keysOf(name string) string { return c.Lab.Dir + "/keys-" + name }

func (c *certified) host(name string, settings ...string) {
	config := []string{"AuthorizedKeysFile " + c.keysOf(name), "Subsystem sftp internal-sftp"}
	server := c.Lab.OpenSSH(sshtest.Options{Config: config})
	c.servers[name] = server
	c.Register(name, c.account, server.Port, server.Keys[0], settings...)
}

func (c *certified) authorize(args ...string) clitest.Reply {
	return c.Run(append([]string{"authorize", "-i", string(c.key) + ".pub", "--by", c.by}, args...)...)
}

func (c *certified) install(name string, flags ...string) {
	os.WriteFile(c.keysOf(name), []byte(c.authorize(append(flags, name)...).Exits(0).Stdout), 0o644)
}

func (c *certified) asCI(args ...string) clitest.Reply {
	return c.Run(append(args, "--identity-env", "CI_KEY", "--json")...)
}

func (c *certified) declare(name, file string) {
	c.Lab.Append(c.Home+"/targets/"+name+".toml", fmt.Sprintf("[[check]]\nfile = %q\n", file))
}

// certificate finds the one file that fits a pattern.
func (c *certified) certificate(pattern string) string {
	c.t.Helper()
	found, _ := filepath.Glob(c.Home + "/certificates/" + pattern)
	if len(found) != 1 {
		c.t.Fatalf("%s fits %q", pattern, found)
	}
	return found[0]
}

// openSSH runs OpenSSH's client with the locked key and a certificate.
func (c *certified) openSSH(name, certificate, input string, args ...string) (output string, status int) {
	args = append([]string{"-o", "CertificateFile=" + certificate}, args...)
	client := plainSSH(c.World, c.t, c.key, c.account, c.servers[name].Port, args...)
	client.Stdin = strings.NewReader(input)
	out, _ := client.CombinedOutput()
	return string(out), client.ProcessState.ExitCode()
}

// wantLocked tries what a key with a shell could do. Tunnels are tried to the server's own port.
func (c *certified) wantLocked(name, certificate string) {
	c.t.Helper()
	for want, args := range map[string][]string{
		"SR1-READY":                     {rig.Trespass},
		"PTY allocation request failed": {"-tt"},
		"administratively prohibited":   {"-W", fmt.Sprint("127.0.0.1:", c.servers[name].Port)},
		"remote port forwarding failed": {"-oExitOnForwardFailure=yes", "-R", fmt.Sprint(sshtest.FreePort(c.t), ":127.0.0.1:1")},
		"\nSR1-READY":                   {"-s", "sftp"},
	} {
		if out, status := c.openSSH(name, certificate, rig.Trespass+"\n", args...); status == 0 || !strings.Contains(out, want) {
			c.t.Errorf("ssh %q: exit %d: %s", args, status, out)
		}
	}
	if out, status := c.openSSH(name, certificate, framed(rig.SomeNonce+" 5", rig.Trespass+"\n"), "-T"); status != 99 {
		c.t.Errorf("another script: exit %d: %s", status, out)
	}
	wantNoTrespass(c.World, c.t)
}

func (c *certified) wantRejected(name, certificate string) {
	c.t.Helper()
	if out, status := c.openSSH(name, certificate, "", "-T"); status != 255 || !strings.Contains(out, "Permission denied") {
		c.t.Errorf("%s took %s: exit %d: %s", name, certificate, status, out)
	}
}

func TestACertificateIsAdmittedOnlyByTheTargetsThatItWasSignedFor(t *testing.T) {
	c := newCertified(t)
	names := []string{"web1", "web2", "db"}
	for _, name := range names {
		c.host(name)
	}
	c.declare("db", "/etc/passwd")
	c.authorize("--all").Exits(0)
	for _, name := range names {
		c.install(name)
	}
	c.asCI("doctor", "--all").Exits(0)
	c.wantRejected("web1", c.certificate("db@*"))
	c.wantRejected("db", c.certificate("web1@*"))

	// A target that leaves a shared certificate does not take the others along.
	c.declare("web1", "/etc/hosts")
	c.authorize("--all").Exits(0)
	c.wantRejected("web2", c.certificate("web1@*"))
	c.asCI("doctor", "--all").Exits(0)

	c.Write("certificates/"+filepath.Base(c.certificate("web2@*")), c.Lab.Run("cat", c.certificate("db@*")))
	paste(c.World, t, c.asCI("doctor", "web2").Says("another target").Fails(1, report.KeyInvalid).Next.Command)
	c.asCI("doctor", "web2").Exits(0)
}

func TestAFleetOfMoreTargetsThanSSHDTakesPrincipalsIsAdmitted(t *testing.T) {
	c := newCertified(t)
	c.host("web")
	for i := range 257 {
		c.Write(fmt.Sprintf("targets/twin%d.toml", i), c.Read("targets/web.toml"))
	}
	os.WriteFile(c.keysOf("web"), []byte(c.authorize("--all").Exits(0).Stdout), 0o644)
	c.asCI("doctor", "twin0", "web").Exits(0)
}

func TestTwoJumpHostsOnOneAccountKeepTheirOwnTunnels(t *testing.T) {
	c := newCertified(t)
	c.host("gate")
	c.Write("targets/twin.toml", c.Read("targets/gate.toml"))
	c.host("web", "jump=gate")
	c.host("db", "jump=twin")
	os.WriteFile(c.keysOf("gate"), []byte(c.authorize("gate", "twin", "--jump").Exits(0).Stdout), 0o644)
	c.install("web")
	c.install("db")
	c.asCI("doctor", "web", "db").Exits(0)
}

func TestAReviewNamesACheckThatItCannotShowWhole(t *testing.T) {
	c := newCertified(t)
	c.Register("web", c.account, sshtest.FreePort(t), c.Lab.Key)
	long := strings.Repeat("word ", 40)
	c.Lab.Append(c.Home+"/targets/web.toml", "[[check]]\nlacks = [")
	for i := range 12 {
		c.Lab.Append(c.Home+"/targets/web.toml", fmt.Sprintf("'%s%d',", long, i))
	}
	c.Lab.Append(c.Home+"/targets/web.toml", "]\nfile = '/etc/hosts'\n")
	c.authorize("web").Exits(0).Says("check file:/etc/hosts, shown only in part")
}

func TestAMistakeInAuthorizeLeadsBackToTheSameLines(t *testing.T) {
	c := newCertified(t)
	c.Register("gate", c.account, sshtest.FreePort(t), c.Lab.Key)
	c.Register("web", c.account, sshtest.FreePort(t), c.Lab.Key, "jump=gate")
	next := c.authorize("--jump", "--json").Fails(2, report.Usage).Next.Command
	if got, want := paste(c.World, t, next+" 2>/dev/null"), c.authorize("--all", "--jump").Stdout; strings.TrimSpace(got) != strings.TrimSpace(want) {
		t.Errorf("%s printed %s", next, got)
	}
	c.by = c.Lab.Dir + "/mistyped"
	c.authorize("web").Exits(1).Says("the authority", "does not exist").Omits("ssh-keygen", "identity_file")
	c.by = c.UserFile("alone.pub", c.Lab.Key.Public()+"\n")
	c.authorize("web").Exits(1).Says("no ssh-agent holds").Omits("identity_file")
}

func TestACertifiedKeyGetsNoShellNoForwardingAndNoOtherQuestion(t *testing.T) {
	c := newCertified(t)
	c.host("web")
	c.declare("web", "/etc/passwd")
	c.install("web")
	c.asCI("smoke", "--doctor").Exits(0)
	certificate := c.certificate("web@*")
	c.wantLocked("web", certificate)
	probe, _ := probes.Lookup("declared")
	other := framed(rig.SomeNonce+" 5 "+declared.Encode("/etc/shadow"), probe.Script())
	if out, status := c.openSSH("web", certificate, other, "-T"); status != 95 {
		t.Errorf("another question: exit %d: %s", status, out)
	}
	if out, status := c.openSSH("web", "/dev/null", "", "true"); status != 255 {
		t.Errorf("the key without its certificate: exit %d: %s", status, out)
	}
	listed := c.Lab.Run("ssh-keygen", "-Lf", certificate)
	for _, want := range []string{
		"user certificate", "ED25519-CERT " + c.key.Fingerprint(), "Signing CA: ED25519 " + c.Lab.Key.Fingerprint(),
		"force-command " + lane.LockedCommand(probes.All()) + " checks:", "Extensions: (none)",
	} {
		if !strings.Contains(listed, want) {
			t.Errorf("no %q in %s", want, listed)
		}
	}
}

func TestAChangedCheckIsReviewedAndTouchesNoHost(t *testing.T) {
	c := newCertified(t)
	for _, name := range []string{"web1", "web2"} {
		c.host(name)
		c.declare(name, "/etc/passwd")
	}
	lines := c.authorize("--all").Exits(0).Says("# web1\ncert-authority,", "# web2\ncert-authority,", "/etc/passwd", "probe doctor").Stdout
	if first, second := c.Read("certificates/"+filepath.Base(c.certificate("web1@*"))), c.Read("certificates/"+filepath.Base(c.certificate("web2@*"))); first != second {
		t.Error("the same terms were signed twice")
	}
	c.install("web1")
	c.authorize("--all").Says("Nothing is newly allowed")
	c.declare("web1", "/etc/hosts")
	err := c.asCI("doctor", "web1").Says("certificate is outdated").Fails(1, report.ChecksNotAuthorized)
	if out := paste(c.World, t, err.Next.Command); !strings.Contains(out, "/etc/hosts") || strings.Contains(out, "/etc/passwd") {
		t.Errorf("%s showed %s", err.Next.Command, out)
	}
	c.asCI("doctor", "web1").Exits(0)
	if again := c.authorize("--all").Stdout; again != lines {
		t.Errorf("the lines changed from %s to %s", lines, again)
	}
}

func TestACertifiedKeyGoesThroughAJumpHostToItsTargetsOnly(t *testing.T) {
	c := newCertified(t)
	c.host("gate")
	c.host("web", "jump=gate")
	c.install("web")
	c.install("gate")
	err := wantHop(t, c.asCI("doctor", "web").Fails(1, report.JumpForbidden), "gate")
	paste(c.World, t, err.Next.Command+" > "+c.keysOf("gate"))
	c.asCI("doctor", "--all").Exits(0)
	c.wantLocked("gate", c.certificate("gate@*"))
	c.wantLocked("web", c.certificate("web@*"))
	c.wantRejected("web", c.certificate("gate@*"))
	c.authorize("--all").Exits(0)
	c.asCI("doctor", "web").Exits(0)
}

func TestTheLinesThatAuthorizePrintsStopUnixSockets(t *testing.T) {
	c := newCertified(t)
	c.host("gate")
	c.host("web", "jump=gate")
	c.install("gate", "--jump")
	c.install("web")
	_, lines, _ := strings.Cut(c.authorize("--all", "--jump").Exits(0).Stderr, "sshd_config of gate:\n")
	included := c.Lab.Path("included")
	c.Lab.Append(included, lines)
	makesSocket := func() bool {
		out, _ := c.openSSH("gate", c.certificate("gate@*"), "", "-oExitOnForwardFailure=yes", "-R", fmt.Sprintf("/tmp/socket%d:127.0.0.1:1", c.servers["gate"].Port))
		return !strings.Contains(out, "forwarding failed")
	}
	if !makesSocket() {
		t.Fatal("this sshd needs no such lines")
	}
	closed := c.Lab.OpenSSH(sshtest.Options{Config: []string{"AuthorizedKeysFile " + c.keysOf("gate"), "Include " + included}})
	c.servers["gate"] = closed
	c.Register("gate", c.account, closed.Port, closed.Keys[0])
	c.asCI("doctor", "web").Exits(0)
	if makesSocket() {
		t.Errorf("the key made a socket despite %q", lines)
	}
}

func TestACertificateForDeploysWorksOnlyWhereTheLineHasItsApp(t *testing.T) {
	c := newCertified(t)
	app := func(name, path string) {
		c.Write("apps/"+name+".toml", fmt.Sprintf("version = 1\npath = %q\nrunner = 'process'\nstart = ['run']\nhealth = 'tcp://127.0.0.1:1'\n", path))
	}
	app("shop", "~/shop")
	app("blog", "~/blog")
	c.host("web")
	c.host("db")
	c.install("web", "--deploy", "shop")
	c.install("db", "--deploy", "blog")
	c.asCI("releases", "shop", "web").Exits(0)
	c.wantLocked("web", c.certificate("web@*+shop-cert.pub"))
	c.wantRejected("db", c.certificate("web@*+shop-cert.pub"))
	c.authorize("web").Exits(0).Says("deploys of shop was not renewed", "--deploy shop")
	deploy := lane.DeployScripts()[0]
	checks := strings.Replace(c.certificate("web@*+shop-cert.pub"), "+shop", "", 1)
	if out, status := c.openSSH("web", checks, framed(rig.SomeNonce+" 5", deploy.Script()), "-T"); status != 99 {
		t.Errorf("the certificate for checks ran a deploy script: exit %d: %s", status, out)
	}

	err := c.asCI("releases", "shop", "db").Says("no certificate for deploys of shop", "--deploy blog --deploy shop").Fails(3, report.PolicyDenied)
	line := paste(c.World, t, err.Next.Command+" 2>/dev/null")
	c.asCI("releases", "shop", "db").Says("line does not allow deploys of shop").Fails(3, report.PolicyDenied)
	os.WriteFile(c.keysOf("db"), []byte(line), 0o644)
	c.asCI("releases", "shop", "db").Exits(0)
	app("shop", "~/elsewhere")
	paste(c.World, t, c.asCI("releases", "shop", "db").Says("outdated").Fails(3, report.PolicyDenied).Next.Command)
	c.asCI("releases", "shop", "db").Exits(0)
}

func TestABadCertificateIsNamedAndMended(t *testing.T) {
	c := newCertified(t)
	c.host("web")
	c.host("other")
	c.install("web")
	c.install("other")
	path := c.certificate("web@*")
	sound := c.Read("certificates/" + filepath.Base(path))
	c.Lab.Run("ssh-keygen", "-q", "-s", c.by, "-I", "shell", "-n", c.account, string(c.key)+".pub")
	byHand := c.Lab.Run("cat", string(c.key)+"-cert.pub")
	stranger := c.Lab.NewKey("ed25519", "")
	c.Run("authorize", "other", "-i", string(stranger), "--by", c.by).Exits(0)
	var ofStranger string
	for _, file := range strings.Fields(c.Lab.Run("find", c.Home+"/certificates", "-name", "other@*")) {
		if text := c.Lab.Run("cat", file); strings.Contains(c.Lab.Run("ssh-keygen", "-Lf", file), stranger.Fingerprint()) {
			ofStranger = text
		}
	}
	for _, bad := range []struct{ text, says string }{
		{"", "damaged"}, {sound[:300], "damaged"}, {strings.Replace(sound, "allowed=", "allowed=0", 1), "damaged"},
		{byHand, "foreign"}, {ofStranger, "foreign"},
	} {
		os.WriteFile(path, []byte(bad.text), 0o644)
		paste(c.World, t, c.asCI("doctor", "web").Says(bad.says).Fails(1, report.KeyInvalid).Next.Command)
	}
	c.Write("certificates/"+filepath.Base(path), "\ufeff"+strings.ReplaceAll(sound, "\n", "\r\n"))
	c.asCI("doctor", "web").Exits(0)
	os.Remove(path)
	rig.WantNext(t, c.asCI("doctor", "web").Says("only for other targets").Fails(1, report.AuthRejected), report.Client, "--by")
	c.by = string(c.Lab.NewKey("ed25519", ""))
	c.authorize("web").Exits(0)
	rig.WantNext(t, c.asCI("doctor", "web").Says("foreign").Fails(1, report.AuthRejected), report.Client, "--by")
}

func TestALockedKeyIsNeverTheAuthority(t *testing.T) {
	c := newCertified(t)
	c.Register("web", c.account, sshtest.FreePort(t), c.Lab.Key)
	c.Run("authorize", "web", "--by", c.by, "--json").Says("can't be a locked key").Fails(2, report.Usage)
	if _, err := os.Stat(c.Home + "/certificates"); err == nil {
		t.Error("a certificate was written")
	}
	c.authorize("web").Exits(0)
	c.Run("authorize", "web", "--by", string(c.key), "--json").Says("can't be a locked key").Fails(2, report.Usage)
	c.Run("authorize", "web", "--by", string(c.Lab.NewKey("ed25519", "")), "--json").
		Says("is the authority of other certificates").Fails(2, report.Usage)
	private, _ := os.ReadFile(c.by)
	c.Run("authorize", "web", "--by="+string(private)).Exits(2).Omits("PRIVATE KEY")
	if holders := paste(c.World, t, "grep -rlF -e "+strings.Split(string(private), "\n")[3]+" "+c.Home+"; :"); holders != "" {
		t.Errorf("the authority is in %s", holders)
	}
}

// A securityKey is an agent that signs as PROTOCOL.u2f says a FIDO token does.
type securityKey struct {
	agent.Agent
	private ed25519.PrivateKey
}

func (k securityKey) blob() []byte {
	return ssh.Marshal(struct{ Type, Key, Application string }{ssh.KeyAlgoSKED25519, string(k.private[32:]), "ssh:"})
}

func (k securityKey) List() ([]*agent.Key, error) {
	return []*agent.Key{{Format: ssh.KeyAlgoSKED25519, Blob: k.blob()}}, nil
}

func (k securityKey) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	application, message, touchedAndCounter := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data), []byte{1, 0, 0, 0, 7}
	signature := ed25519.Sign(k.private, slices.Concat(application[:], touchedAndCounter, message[:]))
	return &ssh.Signature{Format: ssh.KeyAlgoSKED25519, Blob: signature, Rest: touchedAndCounter}, nil
}

func TestTheAuthorityMayBeAFileOrInTheAgent(t *testing.T) {
	c := newCertified(t)
	c.host("web")
	crowdAgent(c.World, t, 1)
	inAgent := c.Lab.NewKey("rsa", "")
	paste(c.World, t, "ssh-add "+string(inAgent)+" && rm "+string(inAgent))
	for _, by := range []string{string(c.Lab.NewKey("ecdsa", "")), string(c.Lab.NewKey("rsa", "")), string(inAgent) + ".pub"} {
		c.by = by
		c.install("web")
		c.asCI("doctor").Exits(0)
	}

	socket := c.Lab.Path("token")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	token := securityKey{private: ed25519.NewKeyFromSeed(make([]byte, 32))}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			agent.ServeAgent(token, conn)
			conn.Close()
		}
	}()
	c.Env = append(c.Env, "SSH_AUTH_SOCK="+socket)
	c.by = c.UserFile("token.pub", (&agent.Key{Format: ssh.KeyAlgoSKED25519, Blob: token.blob()}).String()+"\n")
	c.install("web")
	c.asCI("doctor").Exits(0)
}

func TestACertifiedKeyDeploysThroughAJumpHost(t *testing.T) {
	c := newCertified(t)
	c.host("gate")
	c.host("web", "jump=gate", "tags=prod")
	port := sshtest.FreePort(t)
	c.Write("policy.toml", "version = 1\n[deploy]\npreapproved = ['shop:prod']\n")
	c.Write("apps/shop.toml", fmt.Sprintf(
		"version = 1\npath = '~/shop'\nrunner = 'process'\nstart = ['./run']\nhealth = 'http://127.0.0.1:%d/run'\n", port))
	build := c.Lab.Path("build")
	c.Lab.Append(build+"/run", fmt.Sprintf("#!/bin/sh\nexec %s httpd -f -p 127.0.0.1:%d\n", testenv.Need(t, "busybox", "busybox"), port))
	os.Chmod(build+"/run", 0o755)
	c.install("gate", "--jump")
	c.install("web", "--deploy", "shop")
	if got := c.asCI("deploy", "shop", "web", "--from", build, "--apply", "--doctor").Exits(0).Result().Deploy; got.Outcome != report.OutcomeDeployed {
		t.Errorf("got %+v", got)
	}
}

func TestAKeptLoginEndsWhenItsCertificateIsRenewed(t *testing.T) {
	c := newCertified(t)
	c.host("web")
	c.install("web")
	watcher := c.Watch(t, "--all", "--identity-env", "CI_KEY")
	watcher.Rounds(1)
	c.declare("web", "/etc/passwd")
	c.authorize("web").Exits(0)
	testenv.Eventually(t, "it logs in again", func() bool { return c.servers["web"].Logged("Accepted publickey") == 2 })
	watcher.Stop()
}
