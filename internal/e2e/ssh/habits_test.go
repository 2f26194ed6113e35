//go:build linux

package ssh

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// These are ordinary set-ups that OpenSSH's client copes with.

func TestALineOfTheFirstReleaseStillWorks(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{Config: []string{"MaxSessions 1"}})
	w.Register("box", account, server.Port, server.Keys[0], "expect.commands=sh")
	line, err := os.ReadFile("../../../testdata/authorize-1.txt")
	if err != nil {
		t.Fatal(err)
	}
	os.WriteFile(w.Lab.AuthorizedKeys, fmt.Appendf(nil, "%s %s\n", bytes.TrimSpace(line), w.Lab.Key.Public()), 0o644)
	reply := w.Run("doctor", "--json").Exits(0)
	rig.Finds(t, reply, "login", report.Pass, "run authorize again")
	rig.Finds(t, reply, "commands", report.Pass, "found sh")
	if ran := reply.Result().Probes[0].SHA256; !bytes.Contains(line, []byte(ran)) || server.Logged("Accepted") != 1 {
		t.Errorf("%s is said to have run, after %d logins", ran, server.Logged("Accepted"))
	}
	w.Run("smoke").Exits(0)
	w.Run("cleanup").Exits(0)
}

// If this fails after a change of a probe, save its released script in internal/core/released.
func TestALineOfALaterReleaseStillWorks(t *testing.T) {
	for _, file := range []string{"authorize-2.txt", "authorize-3.txt"} {
		t.Run(file, func(t *testing.T) {
			w := rig.NewWorld(t)
			account, server := w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{})
			w.Register("box", account, server.Port, server.Keys[0])
			w.Write("targets/box.toml", w.Read("targets/box.toml")+"[[check]]\nfile = \"/etc/passwd\"\n")
			line, err := os.ReadFile("../../../testdata/" + file)
			if err != nil {
				t.Fatal(err)
			}
			os.WriteFile(w.Lab.AuthorizedKeys, fmt.Appendf(nil, "%s %s\n", bytes.TrimSpace(line), w.Lab.Key.Public()), 0o644)
			rig.Finds(t, w.Run("doctor", "--json").Exits(0), "file:/etc/passwd", report.Pass, "")
			w.Run("smoke").Exits(0)
			w.Run("cleanup").Exits(0)
		})
	}
}

func TestASecondFactorPassesOnlyIfItAsksNothing(t *testing.T) {
	for module, status := range map[string]int{"pam_permit.so": 0, "pam_unix.so": 1} {
		t.Run(module, func(t *testing.T) {
			w := rig.NewWorld(t)
			account, rules := w.Lab.Add(sshtest.Account{}), w.Lab.Path("pam")
			w.Lab.Append(rules+"/sshd", "auth required "+module+"\naccount required pam_permit.so\nsession required pam_permit.so\n")
			reply := w.Doctor(account, w.Lab.OpenSSH(sshtest.Options{
				Config:  []string{"UsePAM yes", "KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive"},
				Prepare: "mount --bind " + rules + " /etc/pam.d",
			})).Exits(status)
			if status != 0 {
				reply.Says("Password:").Fails(1, report.AuthRejected)
			}
		})
	}
}

func TestKeysThatSSHWouldUse(t *testing.T) {
	w := rig.NewWorld(t)
	authority, certified, wrong := w.Lab.NewKey("ed25519", ""), w.Lab.NewKey("ed25519", ""), w.Lab.NewKey("ed25519", "")
	account := w.Lab.Add(sshtest.Account{})
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"TrustedUserCAKeys " + string(authority) + ".pub"}})
	w.Register("box", account+":web1", server.Port, server.Keys[0])
	logsInWith := func(origin string, settings ...string) {
		t.Helper()
		w.Run(append([]string{"set", "box", "identity_files=", "certificate_file=", "identity_agent="}, settings...)...).Exits(0)
		rig.Finds(t, w.Run("doctor", "--json").Exits(0), "login", report.Pass, origin)
	}
	logsInWith(string(w.Lab.Key), "identity_file="+string(wrong), "identity_files=/nowhere,"+string(w.Lab.Key))

	w.Lab.Run("ssh-keygen", "-q", "-s", string(authority), "-I", "ci", "-n", account, string(certified)+".pub")
	w.Lab.Run("mv", string(certified)+"-cert.pub", w.Lab.Dir+"/elsewhere")
	logsInWith("with its certificate", "identity_file="+string(certified), "certificate_file="+w.Lab.Dir+"/elsewhere")

	shared := authorizedKey(w, "ed25519", "")
	w.Lab.Run("chown", "65534", string(shared))
	w.Lab.Run("chmod", "644", string(shared))
	logsInWith(string(shared), "identity_file="+string(shared))

	curve := authorizedKey(w, "ecdsa", "", "-m", "PEM")
	text, _ := os.ReadFile(string(curve))
	os.WriteFile(string(curve), append([]byte("-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"), text...), 0o600)
	logsInWith(string(curve), "identity_file="+string(curve))

	crowdAgent(w, t, 0)
	paste(w, t, "ssh-add "+string(w.Lab.Key))
	socket := strings.TrimSpace(paste(w, t, "echo $SSH_AUTH_SOCK"))
	logsInWith("ssh-agent", "identity_file="+string(wrong), "identity_agent=SSH_AUTH_SOCK")
	w.Env = append(w.Env, "SSH_AUTH_SOCK=")
	logsInWith("ssh-agent", "identity_file=", "identity_agent="+socket)
}

func TestAKeyOfAnUnknownTypeIsNotSentToTheAgent(t *testing.T) {
	w := rig.NewWorld(t)
	w.Register("box", "u", sshtest.FreePort(t), w.Lab.Key)
	text, _ := os.ReadFile(string(w.Lab.Key))
	block, _ := pem.Decode(text)
	block.Bytes = bytes.ReplaceAll(block.Bytes, []byte("ssh-ed25519"), []byte("ssh-mldsa44"))
	path := w.Lab.Path("mldsa")
	os.WriteFile(path, pem.EncodeToMemory(block), 0o600)
	w.Run("doctor", "-i", path, "--json").Says("not supported").Omits("ssh-add").Fails(1, report.KeyInvalid)
}

func TestARejectionPointsToTheLogAndIsTriedOnce(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	w.Lab.Run("chmod", "777", w.Lab.Dir+"/"+account)
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"StrictModes yes", "AuthorizedKeysFile .ssh/authorized_keys"}})
	for _, name := range []string{"a", "b", "c", "d"} {
		w.Register(name, account, server.Port, server.Keys[0])
	}
	for _, result := range w.Run("doctor", "--all", "--json").Exits(1).Says("StrictModes", "journalctl").Report().Results {
		if result.Error.Code != report.AuthRejected {
			t.Errorf("%s: %v", result.Target, result.Error)
		}
	}
	if tries := server.Logged("bad ownership or modes"); tries != 1 {
		t.Errorf("the server saw %d logins", tries)
	}
}

func TestOneSessionAtATime(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"MaxSessions 1"}})
	// A job in the background keeps each session open after its probe has ended.
	account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "sleep 60 &\n"}})
	w.Register("box", account, sshtest.Delay(t, server.Port, 100*time.Millisecond), server.Keys[0])
	// The probe of a declared check asks for its session while the doctor's is open.
	w.Declare(rig.Check("file", "/etc/hosts"))
	rig.Finds(t, w.Run("smoke", "--doctor", "--json").Exits(0), "file:/etc/hosts", report.Pass)
}

func TestAProcessLimitIsNotTakenForAHang(t *testing.T) {
	for _, limit := range []string{"2", "4", "6", "8"} {
		t.Run(limit, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "ulimit -u " + limit + "\n"}})
			w.Doctor(account, w.Lab.OpenSSH(sshtest.Options{})).Says("process limit").Omits("did not answer in time")
		})
	}
}

func TestWhatCannotBeListedIsNotAPass(t *testing.T) {
	w := rig.NewWorld(t)
	testenv.Need(t, "doas", "opendoas")
	account, top := w.Lab.Add(sshtest.Account{}), w.Lab.Path("etc")
	w.Lab.Append(top+"/doas.d/doas.conf", "permit nopass "+account+"\n")
	w.Lab.Run("chmod", "750", top+"/doas.d")
	w.Lab.Run("cp", "-r", w.Lab.Etc+"/.", top)
	w.Lab.Run("chmod", "1733", w.Lab.Tmp)
	reply := w.Doctor(account, w.Prepared("mount --bind "+top+" /etc"))
	rig.Finds(t, reply, "privilege", report.Warn, "can't tell what doas allows")
	rig.Finds(t, reply, "leftovers", report.Skip, "can't be listed")
	rig.Finds(t, w.Run("cleanup", "--json"), "leftovers", report.Warn, "can't list")
}

func TestTheTraceShowsEachStepOnStderr(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "printf 'API_TOKEN=k3Jd8s0Qm1Zx \\033[2J\\n'\n"}})
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Register("box", account, server.Port, server.Keys[0])
	reply := w.Run("doctor", "-v", "--json").Exits(0).Omits("k3Jd", "\x1b")
	reply.Report()
	steps := `(?s)\d\.\d{3}s  box: connecting to 127.0.0.1.*shows the host key.*offering ED25519.*logged in.*sending the doctor probe.*target printed`
	if !regexp.MustCompile(steps).MatchString(reply.Stderr) {
		t.Errorf("the trace is\n%s", reply.Stderr)
	}
}
