package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// crowdAgent starts the user's ssh-agent, with keys that no server knows.
func (w world) crowdAgent(t *testing.T, strangers int) {
	socket := w.lab.Path("agent")
	agent := exec.Command(testenv.Need(t, "ssh-agent", "openssh-client"), "-D", "-a", socket)
	agent.Env = w.Env
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		agent.Process.Kill()
		agent.Wait()
	})
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+socket)
	testenv.Eventually(t, "the agent listens", func() bool { return strings.Contains(w.paste(t, "ssh-add -l; :"), "no identities") })
	for range strangers {
		w.paste(t, "ssh-add "+string(w.lab.NewKey("ed25519", "")))
	}
}

// typing makes OpenSSH's programs read this answer in place of a person's.
func (w world) typing(passphrase string) {
	script := w.userFile("askpass", "#!/bin/sh\necho "+passphrase+"\n")
	os.Chmod(script, 0o700)
	w.Env = append(w.Env, "SSH_ASKPASS="+script, "SSH_ASKPASS_REQUIRE=force")
}

// withKey is doctor for the target "box" with another identity_file, or with none.
func (w world) withKey(path sshtest.Key) []string {
	w.Run("set", "box", "identity_file="+string(path)).Exits(0)
	return []string{"doctor", "box", "--json"}
}

func (w world) openSSHBox(config ...string) *sshtest.Server {
	server := w.lab.OpenSSH(sshtest.Options{Config: config})
	w.register("box", w.lab.Anyone(), server.Port, server.Keys[0])
	return server
}

func (w world) authorizedKey(kind, passphrase string, extra ...string) sshtest.Key {
	key := w.lab.NewKey(kind, passphrase, extra...)
	w.lab.Authorize(key)
	return key
}

func TestEveryTypeOfKeyLogsInFromAFileAndFromTheAgent(t *testing.T) {
	for _, kind := range []string{"OpenSSH", "Dropbear"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			keys := []sshtest.Key{w.lab.Key, w.authorizedKey("ecdsa", "", "-b", "521"), w.authorizedKey("ecdsa", "", "-m", "PKCS8"), w.authorizedKey("rsa", "", "-m", "PEM")}
			account, server := w.lab.Add(sshtest.Account{}), w.startServer(kind)
			w.add("box", account, server)
			w.crowdAgent(t, 7)
			for _, key := range keys {
				w.Run(w.withKey(key)...).Exits(0)
				wantNext(t, w.Run(w.withKey(key+".pub")...).Fails(1, report.KeyMissing), report.Client, "ssh-add "+string(key))
				w.paste(t, "ssh-add "+string(key))
				w.Run("doctor").Exits(0)
			}
		})
	}
}

func TestAnIdentityFileIsTheOnlyKeyOffered(t *testing.T) {
	w := newWorld(t)
	server := w.openSSHBox()
	w.crowdAgent(t, 0)
	w.paste(t, fmt.Sprintf("ssh-add %s; mkdir .ssh; cp -p %[1]s .ssh/id_ed25519", w.lab.Key))
	if w.Run(w.withKey(w.lab.NewKey("ed25519", ""))...).Fails(1, report.AuthRejected); server.Logged("Accepted") > 0 {
		t.Error("another key logged in")
	}
}

func TestWithoutAnIdentityFile(t *testing.T) {
	w := newWorld(t)
	w.openSSHBox()
	doctor := w.withKey("")
	wantNext(t, w.Run(doctor...).Says("identity_agent").Omits("ssh-keygen").Fails(1, report.KeyMissing), report.Client, "ssh -G")

	// The seventh key of the agent is never reached, and the error owns up to it.
	w.crowdAgent(t, 6)
	w.paste(t, "ssh-add "+string(w.lab.Key))
	wantNext(t, w.Run(doctor...).Says("stopped looking").Omits(w.lab.Key.Fingerprint()).Fails(1, report.AuthRejected), report.Client, "ssh-add -L")

	// A usual file is reached however crowded the agent is, and one that can't be used is mentioned.
	w.paste(t, fmt.Sprintf("mkdir .ssh; install -m 644 %s .ssh/id_ecdsa", w.authorizedKey("ecdsa", "")))
	w.Run(doctor...).Says("not tried", "chmod 600 ~/.ssh/id_ecdsa").Fails(1, report.AuthRejected)
	w.paste(t, "chmod 600 ~/.ssh/id_ecdsa")
	w.Run(doctor...).Exits(0)
}

func TestAKeyThatCannotSignGivesWayToTheNext(t *testing.T) {
	w := newWorld(t)
	w.openSSHBox()
	w.Env = append(w.Env, "SSH_ASKPASS=/bin/false")
	w.crowdAgent(t, 0)
	w.paste(t, "ssh-add -c "+string(w.lab.Key))
	w.Run(w.withKey("")...).Says("did not sign").Fails(1, report.KeyMissing)
	w.paste(t, "ssh-add "+string(w.authorizedKey("ed25519", "")))
	w.Run("doctor").Exits(0)
}

func TestAServerThatWantsTwoKeysGetsThem(t *testing.T) {
	w := newWorld(t)
	w.openSSHBox("AuthenticationMethods publickey,publickey")
	w.Run("doctor", "--json").Says("also wants publickey").Fails(1, report.AuthRejected)
	w.crowdAgent(t, 1)
	w.paste(t, fmt.Sprintf("ssh-add %s %s", w.lab.Key, w.authorizedKey("ed25519", "")))
	w.Run(w.withKey("")...).Exits(0)
}

func TestMangledKeysAreRepairedByTheirNextCommand(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "puttygen", "putty-tools")
	testenv.Need(t, "perl", "perl-base")
	w.openSSHBox()
	clean := w.lab.Run("cat", string(w.lab.Key))
	path := w.userFile("my key's file", "")
	doctor := w.withKey(sshtest.Key(path))
	for _, text := range []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), "\n\n" + clean + "\n\n"} {
		w.userFile("my key's file", text)
		w.Run(doctor...).Exits(0)
	}
	for cause, text := range map[string]string{
		"PuTTY":          w.lab.Run("puttygen", string(w.lab.Key), "-O", "private", "-o", "/dev/stdout"),
		"two characters": strings.ReplaceAll(clean, "\n", `\n`),
		"one line":       strings.ReplaceAll(clean, "\n", " "),
		"indented":       "    " + strings.ReplaceAll(clean, "\n", "\n    "),
		"quoted":         `"` + strings.TrimSpace(clean) + `"`,
		"onto one":       `  '` + strings.ReplaceAll(clean, "\n", " ") + `'`,
		"characters":     `"` + strings.ReplaceAll(clean, "\n", `\n`) + `"`,
	} {
		w.userFile("my key's file", text)
		w.paste(t, w.Run(doctor...).Says(cause).Omits(strings.Split(clean, "\n")[3]).Fails(1, report.KeyInvalid).Next.Command)
		w.Run(doctor...).Exits(0)
	}
	for cause, text := range map[string]string{
		"is empty": "", "no END": clean[:200], "no BEGIN": w.lab.Run("base64", string(w.lab.Key)), "damaged": clean[:150] + clean[190:],
		"public key": w.lab.Run("ssh-keygen", "-e", "-f", string(w.lab.Key)),
	} {
		w.userFile("my key's file", text)
		w.Run(doctor...).Says(cause).Fails(1, report.KeyInvalid)
	}

	w.userFile("my key's file", clean)
	os.Chmod(path, 0o640)
	w.paste(t, w.Run(doctor...).Says("0640").Fails(1, report.KeyPermissions).Next.Command)
	w.Run(doctor...).Exits(0)
	os.Remove(path)
	wantNext(t, w.Run(doctor...).Fails(1, report.KeyMissing), report.Client, "ssh-keygen")
	syscall.Mkfifo(path, 0o600)
	w.Run(doctor...).Says("not a regular file").Fails(1, report.KeyInvalid)
}

func TestEncryptedKeysWorkAfterTheirNextCommand(t *testing.T) {
	for name, extra := range map[string][]string{
		"OpenSSH": nil, "AES-GCM": {"-Z", "aes256-gcm@openssh.com"}, "ChaCha20": {"-Z", "chacha20-poly1305@openssh.com"}, "PEM": {"-m", "PEM"}, "PKCS8": {"-m", "PKCS8"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			passphrase := rand.Text()
			key := w.authorizedKey("ecdsa", passphrase, extra...)
			os.Remove(string(key) + ".pub")
			w.openSSHBox()
			w.typing(passphrase)
			doctor := w.withKey(key)
			next := w.Run(doctor...).Fails(1, report.KeyEncrypted).Next.Command
			if strings.HasPrefix(next, "ssh-keygen -p") {
				w.paste(t, next)
				next = w.Run(doctor...).Fails(1, report.KeyEncrypted).Next.Command
			}
			w.paste(t, `trap 'kill "$SSH_AGENT_PID"' EXIT; `+next+" && spark-remote doctor")
		})
	}
}

func TestOnePromptServesAWholeRun(t *testing.T) {
	w := newWorld(t)
	passphrase := rand.Text()
	key, account, server := w.authorizedKey("ed25519", passphrase), w.lab.Anyone(), w.lab.OpenSSH(sshtest.Options{})
	for _, name := range []string{"a", "b", "c"} {
		w.register(name, account, server.Port, server.Keys[0], "identity_file="+string(key))
	}
	for typed, status := range map[string]int{passphrase: 0, "not it": 1, "": 1} {
		reply := w.AtTerminal("doctor", "--all", "--json").Answer("Passphrase for", typed+"\n").Reply().Exits(status)
		if strings.Count(reply.Stdout, "Passphrase for") != 1 || strings.Count(reply.Stdout, "typed is wrong") != 3*status {
			t.Errorf("after typing %q: %v", typed, reply)
		}
	}
	w.AtTerminal("doctor", "--all").Answer("Passphrase for", "\x03").Reply().Exits(130)
	if strings.Contains(w.lab.Run("grep", "-rh", "", w.UserHome), "PRIVATE KEY") {
		t.Error("a private key was stored")
	}

	// A usual file's passphrase is asked for only once the server wants that key.
	w.paste(t, fmt.Sprintf("mkdir .ssh; cp -p %s .ssh/id_ed25519; cp -p %s .ssh/id_ecdsa", w.lab.NewKey("ed25519", passphrase), w.authorizedKey("ecdsa", passphrase)))
	w.Run("set", "a", "identity_file=").Exits(0)
	w.AtTerminal("doctor", "a").Answer("Passphrase for ~/.ssh/id_ecdsa", passphrase+"\n").Reply().Exits(0).Omits("id_ed25519")
}

func TestUserCertificates(t *testing.T) {
	w := newWorld(t)
	authority, key, account := w.lab.NewKey("ed25519", ""), w.lab.NewKey("rsa", ""), w.lab.Anyone()
	server := w.lab.OpenSSH(sshtest.Options{Config: []string{"TrustedUserCAKeys " + string(authority) + ".pub"}})
	w.register("box", account, server.Port, server.Keys[0])
	issue := func(principal, validity string) {
		w.lab.Run("ssh-keygen", "-q", "-s", string(authority), "-I", "ticket", "-n", principal, "-V", validity, string(key)+".pub")
	}
	issue(account, "-1h:+1h")
	w.Run(w.withKey(key)...).Exits(0).Says("with its certificate", "valid until")
	w.Run(w.withKey(key + "-cert.pub")...).Exits(0)
	w.crowdAgent(t, 0)
	w.paste(t, "ssh-add "+string(key))
	w.Run(w.withKey("")...).Exits(0).Says("ssh-agent", "valid until")

	doctor := w.withKey(key)
	issue("somebody-else", "-1h:+1h")
	wantNext(t, w.Run(doctor...).Says("somebody-else").Fails(1, report.AuthRejected), report.Target, "principals")
	issue(account, "+1h:+2h")
	w.Run(doctor...).Says("not valid until").Fails(1, report.CertificateExpired)
	issue(account, "-2h:-1h")
	if shown := w.paste(t, w.Run(doctor...).Says("expired at").Fails(1, report.CertificateExpired).Next.Command); !strings.Contains(shown, "Valid: from") {
		t.Errorf("the next command showed %q", shown)
	}
	w.lab.Authorize(key)
	if check := w.Run(doctor...).Exits(0).Check("login"); check.Status != report.Warn {
		t.Errorf("%+v", check)
	}
}
