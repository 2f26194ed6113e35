//go:build linux

package ssh

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// crowdAgent starts the user's ssh-agent, with keys that no server knows.
func crowdAgent(w rig.World, t *testing.T, strangers int) {
	socket := w.Lab.Path("agent")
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
	testenv.Eventually(t, "the agent listens", func() bool { return strings.Contains(paste(w, t, "ssh-add -l; :"), "no identities") })
	for range strangers {
		paste(w, t, "ssh-add "+string(w.Lab.NewKey("ed25519", "")))
	}
}

// typing makes OpenSSH's programs read this answer in place of a person's.
func typing(w rig.World, passphrase string) {
	script := w.UserFile("askpass", "#!/bin/sh\necho "+passphrase+"\n")
	os.Chmod(script, 0o700)
	w.Env = append(w.Env, "SSH_ASKPASS="+script, "SSH_ASKPASS_REQUIRE=force")
}

// withKey is doctor for the target "box" with another identity_file, or with none.
func withKey(w rig.World, path sshtest.Key) []string {
	w.Run("set", "box", "identity_file="+string(path)).Exits(0)
	return []string{"doctor", "box", "--json"}
}

func authorizedKey(w rig.World, kind, passphrase string, extra ...string) sshtest.Key {
	key := w.Lab.NewKey(kind, passphrase, extra...)
	w.Lab.Authorize(key)
	return key
}

func TestEveryTypeOfKeyLogsInFromAFileAndFromTheAgent(t *testing.T) {
	for _, kind := range []string{"OpenSSH", "Dropbear"} {
		t.Run(kind, func(t *testing.T) {
			w := rig.NewWorld(t)
			keys := []sshtest.Key{w.Lab.Key, authorizedKey(w, "ecdsa", "", "-b", "521"), authorizedKey(w, "ecdsa", "", "-m", "PKCS8"), authorizedKey(w, "rsa", "", "-m", "PEM")}
			account, server := w.Lab.Add(sshtest.Account{}), w.StartServer(kind)
			w.Add("box", account, server)
			crowdAgent(w, t, 7)
			for _, key := range keys {
				w.Run(withKey(w, key)...).Exits(0)
				rig.WantNext(t, w.Run(withKey(w, key+".pub")...).Fails(1, report.KeyMissing), report.Client, "ssh-add "+string(key))
				paste(w, t, "ssh-add "+string(key))
				w.Run("doctor").Exits(0)
			}
		})
	}
}

func TestAnIdentityFileIsTheOnlyKeyOffered(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.OpenSSHBox()
	crowdAgent(w, t, 0)
	paste(w, t, fmt.Sprintf("ssh-add %s; mkdir .ssh; cp -p %[1]s .ssh/id_ed25519", w.Lab.Key))
	if w.Run(withKey(w, w.Lab.NewKey("ed25519", ""))...).Fails(1, report.AuthRejected); server.Logged("Accepted") > 0 {
		t.Error("another key logged in")
	}
}

func TestWithoutAnIdentityFile(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	doctor := withKey(w, "")
	rig.WantNext(t, w.Run(doctor...).Says("identity_agent").Omits("ssh-keygen").Fails(1, report.KeyMissing), report.Client, "ssh -G")

	// The seventh key of the agent is never reached, and the error owns up to it.
	crowdAgent(w, t, 6)
	paste(w, t, "ssh-add "+string(w.Lab.Key))
	rig.WantNext(t, w.Run(doctor...).Says("stopped looking").Omits(w.Lab.Key.Fingerprint()).Fails(1, report.AuthRejected), report.Client, "ssh-add -L")

	// A usual file is reached however crowded the agent is, and one that can't be used is mentioned.
	paste(w, t, fmt.Sprintf("mkdir .ssh; install -m 644 %s .ssh/id_ecdsa", authorizedKey(w, "ecdsa", "")))
	w.Run(doctor...).Says("not tried", "chmod 600 ~/.ssh/id_ecdsa").Fails(1, report.AuthRejected)
	paste(w, t, "chmod 600 ~/.ssh/id_ecdsa")
	w.Run(doctor...).Exits(0)
}

func TestAKeyThatCannotSignGivesWayToTheNext(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	w.Env = append(w.Env, "SSH_ASKPASS=/bin/false")
	crowdAgent(w, t, 0)
	paste(w, t, "ssh-add -c "+string(w.Lab.Key))
	w.Run(withKey(w, "")...).Says("did not sign").Fails(1, report.KeyMissing)
	paste(w, t, "ssh-add "+string(authorizedKey(w, "ed25519", "")))
	w.Run("doctor").Exits(0)
}

func TestAServerThatWantsTwoKeysGetsThem(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox("AuthenticationMethods publickey,publickey")
	w.Run("doctor", "--json").Says("also wants publickey").Fails(1, report.AuthRejected)
	crowdAgent(w, t, 1)
	paste(w, t, fmt.Sprintf("ssh-add %s %s", w.Lab.Key, authorizedKey(w, "ed25519", "")))
	w.Run(withKey(w, "")...).Exits(0)
}

func TestMangledKeysAreRepairedByTheirNextCommand(t *testing.T) {
	w := rig.NewWorld(t)
	testenv.Need(t, "puttygen", "putty-tools")
	testenv.Need(t, "perl", "perl-base")
	w.OpenSSHBox()
	clean := w.Lab.Run("cat", string(w.Lab.Key))
	path := w.UserFile("my key's file", "")
	doctor := withKey(w, sshtest.Key(path))
	for _, text := range []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), "\n\n" + clean + "\n\n"} {
		w.UserFile("my key's file", text)
		w.Run(doctor...).Exits(0)
	}
	for cause, text := range map[string]string{
		"PuTTY":          w.Lab.Run("puttygen", string(w.Lab.Key), "-O", "private", "-o", "/dev/stdout"),
		"two characters": strings.ReplaceAll(clean, "\n", `\n`),
		"one line":       strings.ReplaceAll(clean, "\n", " "),
		"indented":       "    " + strings.ReplaceAll(clean, "\n", "\n    "),
		"quoted":         `"` + strings.TrimSpace(clean) + `"`,
		"onto one":       `  '` + strings.ReplaceAll(clean, "\n", " ") + `'`,
		"characters":     `"` + strings.ReplaceAll(clean, "\n", `\n`) + `"`,
	} {
		w.UserFile("my key's file", text)
		paste(w, t, w.Run(doctor...).Says(cause).Omits(strings.Split(clean, "\n")[3]).Fails(1, report.KeyInvalid).Next.Command)
		w.Run(doctor...).Exits(0)
	}
	for cause, text := range map[string]string{
		"is empty": "", "no END": clean[:200], "no BEGIN": w.Lab.Run("base64", string(w.Lab.Key)), "damaged": clean[:150] + clean[190:],
		"public key": w.Lab.Run("ssh-keygen", "-e", "-f", string(w.Lab.Key)),
	} {
		w.UserFile("my key's file", text)
		w.Run(doctor...).Says(cause).Fails(1, report.KeyInvalid)
	}

	w.UserFile("my key's file", clean)
	os.Chmod(path, 0o640)
	paste(w, t, w.Run(doctor...).Says("0640").Fails(1, report.KeyPermissions).Next.Command)
	w.Run(doctor...).Exits(0)
	os.Remove(path)
	rig.WantNext(t, w.Run(doctor...).Fails(1, report.KeyMissing), report.Client, "ssh-keygen")
	syscall.Mkfifo(path, 0o600)
	w.Run(doctor...).Says("not a regular file").Fails(1, report.KeyInvalid)
}

func TestEncryptedKeysWorkAfterTheirNextCommand(t *testing.T) {
	for name, extra := range map[string][]string{
		"OpenSSH": nil, "AES-GCM": {"-Z", "aes256-gcm@openssh.com"}, "ChaCha20": {"-Z", "chacha20-poly1305@openssh.com"}, "PEM": {"-m", "PEM"}, "PKCS8": {"-m", "PKCS8"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			passphrase := rand.Text()
			key := authorizedKey(w, "ecdsa", passphrase, extra...)
			os.Remove(string(key) + ".pub")
			w.OpenSSHBox()
			typing(w, passphrase)
			doctor := withKey(w, key)
			next := w.Run(doctor...).Fails(1, report.KeyEncrypted).Next.Command
			if strings.HasPrefix(next, "ssh-keygen -p") {
				paste(w, t, next)
				next = w.Run(doctor...).Fails(1, report.KeyEncrypted).Next.Command
			}
			paste(w, t, `trap 'kill "$SSH_AGENT_PID"' EXIT; `+next+" && spark-remote doctor")
		})
	}
}

func TestOnePromptServesAWholeRun(t *testing.T) {
	w := rig.NewWorld(t)
	passphrase := rand.Text()
	key, account, server := authorizedKey(w, "ed25519", passphrase), w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{})
	for _, name := range []string{"a", "b", "c"} {
		w.Register(name, account, server.Port, server.Keys[0], "identity_file="+string(key))
	}
	for typed, status := range map[string]int{passphrase: 0, "not it": 1, "": 1} {
		reply := w.AtTerminal("doctor", "--all", "--json").Answer("Passphrase for", typed+"\n").Reply().Exits(status)
		if strings.Count(reply.Stdout, "Passphrase for") != 1 || strings.Count(reply.Stdout, "typed is wrong") != 3*status {
			t.Errorf("after typing %q: %v", typed, reply)
		}
	}
	w.AtTerminal("doctor", "--all").Answer("Passphrase for", "\x03").Reply().Exits(130)
	if strings.Contains(w.Lab.Run("grep", "-rh", "", w.UserHome), "PRIVATE KEY") {
		t.Error("a private key was stored")
	}

	// A usual file's passphrase is asked for only once the server wants that key.
	paste(w, t, fmt.Sprintf("mkdir .ssh; cp -p %s .ssh/id_ed25519; cp -p %s .ssh/id_ecdsa", w.Lab.NewKey("ed25519", passphrase), authorizedKey(w, "ecdsa", passphrase)))
	w.Run("set", "a", "identity_file=").Exits(0)
	w.AtTerminal("doctor", "a").Answer("Passphrase for ~/.ssh/id_ecdsa", passphrase+"\n").Reply().Exits(0).Omits("id_ed25519")
}

func TestUserCertificates(t *testing.T) {
	w := rig.NewWorld(t)
	authority, key, account := w.Lab.NewKey("ed25519", ""), w.Lab.NewKey("rsa", ""), w.Lab.Anyone()
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"TrustedUserCAKeys " + string(authority) + ".pub"}})
	w.Register("box", account, server.Port, server.Keys[0])
	issue := func(principal, validity string) {
		w.Lab.Run("ssh-keygen", "-q", "-s", string(authority), "-I", "ticket", "-n", principal, "-V", validity, string(key)+".pub")
	}
	issue(account, "-1h:+1h")
	w.Run(withKey(w, key)...).Exits(0).Says("with its certificate", "valid until")
	w.Run(withKey(w, key+"-cert.pub")...).Exits(0)
	crowdAgent(w, t, 0)
	paste(w, t, "ssh-add "+string(key))
	w.Run(withKey(w, "")...).Exits(0).Says("ssh-agent", "valid until")

	doctor := withKey(w, key)
	issue("somebody-else", "-1h:+1h")
	rig.WantNext(t, w.Run(doctor...).Says("somebody-else").Fails(1, report.AuthRejected), report.Target, "principals")
	issue(account, "+1h:+2h")
	w.Run(doctor...).Says("not valid until").Fails(1, report.CertificateExpired)
	issue(account, "-2h:-1h")
	if shown := paste(w, t, w.Run(doctor...).Says("expired at").Fails(1, report.CertificateExpired).Next.Command); !strings.Contains(shown, "Valid: from") {
		t.Errorf("the next command showed %q", shown)
	}
	w.Lab.Authorize(key)
	if check := w.Run(doctor...).Exits(0).Check("login"); check.Status != report.Warn {
		t.Errorf("%+v", check)
	}
}
