package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// These are ordinary set-ups that OpenSSH's client copes with.

func TestALineOfTheFirstReleaseStillWorks(t *testing.T) {
	w := newWorld(t)
	account, server := w.lab.Add(sshtest.Account{}), w.lab.OpenSSH(sshtest.Options{Config: []string{"MaxSessions 1"}})
	w.register("box", account, server.Port, server.Keys[0], "expect.commands=sh")
	line, err := os.ReadFile("../../testdata/authorize-1.txt")
	if err != nil {
		t.Fatal(err)
	}
	os.WriteFile(w.lab.AuthorizedKeys, fmt.Appendf(nil, "%s %s\n", bytes.TrimSpace(line), w.lab.Key.Public()), 0o644)
	reply := w.Run("doctor", "--json").Exits(0)
	finds(t, reply, "login", report.Pass, "run authorize again")
	finds(t, reply, "commands", report.Pass, "found sh")
	if ran := reply.Result().Probes[0].SHA256; !bytes.Contains(line, []byte(ran)) || server.Logged("Accepted") != 1 {
		t.Errorf("%s is said to have run, after %d logins", ran, server.Logged("Accepted"))
	}
	w.Run("smoke").Exits(0)
	w.Run("cleanup").Exits(0)
}

func TestALineOfTheSecondReleaseStillWorks(t *testing.T) {
	w := newWorld(t)
	account, server := w.lab.Add(sshtest.Account{}), w.lab.OpenSSH(sshtest.Options{})
	w.register("box", account, server.Port, server.Keys[0])
	w.Write("targets/box.toml", w.Read("targets/box.toml")+"[[check]]\nfile = \"/etc/passwd\"\n")
	line, err := os.ReadFile("../../testdata/authorize-2.txt")
	if err != nil {
		t.Fatal(err)
	}
	os.WriteFile(w.lab.AuthorizedKeys, fmt.Appendf(nil, "%s %s\n", bytes.TrimSpace(line), w.lab.Key.Public()), 0o644)
	finds(t, w.Run("doctor", "--json").Exits(0), "file:/etc/passwd", report.Pass, "")
	w.Run("smoke").Exits(0)
}

func TestASecondFactorPassesOnlyIfItAsksNothing(t *testing.T) {
	for module, status := range map[string]int{"pam_permit.so": 0, "pam_unix.so": 1} {
		t.Run(module, func(t *testing.T) {
			w := newWorld(t)
			account, rules := w.lab.Add(sshtest.Account{}), w.lab.Path("pam")
			w.lab.Append(rules+"/sshd", "auth required "+module+"\naccount required pam_permit.so\nsession required pam_permit.so\n")
			reply := w.doctor(account, w.lab.OpenSSH(sshtest.Options{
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
	w := newWorld(t)
	authority, certified, wrong := w.lab.NewKey("ed25519", ""), w.lab.NewKey("ed25519", ""), w.lab.NewKey("ed25519", "")
	account := w.lab.Add(sshtest.Account{})
	server := w.lab.OpenSSH(sshtest.Options{Config: []string{"TrustedUserCAKeys " + string(authority) + ".pub"}})
	w.register("box", account+":web1", server.Port, server.Keys[0])
	logsInWith := func(origin string, settings ...string) {
		t.Helper()
		w.Run(append([]string{"set", "box", "identity_files=", "certificate_file=", "identity_agent="}, settings...)...).Exits(0)
		finds(t, w.Run("doctor", "--json").Exits(0), "login", report.Pass, origin)
	}
	logsInWith(string(w.lab.Key), "identity_file="+string(wrong), "identity_files=/nowhere,"+string(w.lab.Key))

	w.lab.Run("ssh-keygen", "-q", "-s", string(authority), "-I", "ci", "-n", account, string(certified)+".pub")
	w.lab.Run("mv", string(certified)+"-cert.pub", w.lab.Dir+"/elsewhere")
	logsInWith("with its certificate", "identity_file="+string(certified), "certificate_file="+w.lab.Dir+"/elsewhere")

	shared := w.authorizedKey("ed25519", "")
	w.lab.Run("chown", "65534", string(shared))
	w.lab.Run("chmod", "644", string(shared))
	logsInWith(string(shared), "identity_file="+string(shared))

	curve := w.authorizedKey("ecdsa", "", "-m", "PEM")
	text, _ := os.ReadFile(string(curve))
	os.WriteFile(string(curve), append([]byte("-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"), text...), 0o600)
	logsInWith(string(curve), "identity_file="+string(curve))

	w.crowdAgent(t, 0)
	w.paste(t, "ssh-add "+string(w.lab.Key))
	socket := strings.TrimSpace(w.paste(t, "echo $SSH_AUTH_SOCK"))
	logsInWith("ssh-agent", "identity_file="+string(wrong), "identity_agent=SSH_AUTH_SOCK")
	w.Env = append(w.Env, "SSH_AUTH_SOCK=")
	logsInWith("ssh-agent", "identity_file=", "identity_agent="+socket)
}

func TestAKeyOfAnUnknownTypeIsNotSentToTheAgent(t *testing.T) {
	w := newWorld(t)
	w.register("box", "u", sshtest.FreePort(t), w.lab.Key)
	text, _ := os.ReadFile(string(w.lab.Key))
	block, _ := pem.Decode(text)
	block.Bytes = bytes.ReplaceAll(block.Bytes, []byte("ssh-ed25519"), []byte("ssh-mldsa44"))
	path := w.lab.Path("mldsa")
	os.WriteFile(path, pem.EncodeToMemory(block), 0o600)
	w.Run("doctor", "-i", path, "--json").Says("not supported").Omits("ssh-add").Fails(1, report.KeyInvalid)
}

func TestARejectionPointsToTheLogAndIsTriedOnce(t *testing.T) {
	w := newWorld(t)
	account := w.lab.Add(sshtest.Account{})
	w.lab.Run("chmod", "777", w.lab.Dir+"/"+account)
	server := w.lab.OpenSSH(sshtest.Options{Config: []string{"StrictModes yes", "AuthorizedKeysFile .ssh/authorized_keys"}})
	for _, name := range []string{"a", "b", "c", "d"} {
		w.register(name, account, server.Port, server.Keys[0])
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
	w := newWorld(t)
	server := w.lab.OpenSSH(sshtest.Options{Config: []string{"MaxSessions 1"}})
	// A job in the background keeps each session open after its probe has ended.
	account := w.lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "sleep 60 &\n"}})
	w.register("box", account, sshtest.Delay(t, server.Port, 100*time.Millisecond), server.Keys[0])
	// The probe of a declared check asks for its session while the doctor's is open.
	w.declare(check("file", "/etc/hosts"))
	finds(t, w.Run("smoke", "--doctor", "--json").Exits(0), "file:/etc/hosts", report.Pass)
}

func TestAProcessLimitIsNotTakenForAHang(t *testing.T) {
	for _, limit := range []string{"2", "4", "6", "8"} {
		t.Run(limit, func(t *testing.T) {
			w := newWorld(t)
			account := w.lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "ulimit -u " + limit + "\n"}})
			w.doctor(account, w.lab.OpenSSH(sshtest.Options{})).Says("process limit").Omits("did not answer in time")
		})
	}
}

func TestWhatCannotBeListedIsNotAPass(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "doas", "opendoas")
	account, top := w.lab.Add(sshtest.Account{}), w.lab.Path("etc")
	w.lab.Append(top+"/doas.d/doas.conf", "permit nopass "+account+"\n")
	w.lab.Run("chmod", "750", top+"/doas.d")
	w.lab.Run("cp", "-r", w.lab.Etc+"/.", top)
	w.lab.Run("chmod", "1733", w.lab.Tmp)
	reply := w.doctor(account, w.prepared("mount --bind "+top+" /etc"))
	finds(t, reply, "privilege", report.Warn, "can't tell what doas allows")
	finds(t, reply, "leftovers", report.Skip, "can't be listed")
	finds(t, w.Run("cleanup", "--json"), "leftovers", report.Warn, "can't list")
}

func TestTheTraceShowsEachStepOnStderr(t *testing.T) {
	w := newWorld(t)
	account := w.lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "printf 'API_TOKEN=k3Jd8s0Qm1Zx \\033[2J\\n'\n"}})
	server := w.lab.OpenSSH(sshtest.Options{})
	w.register("box", account, server.Port, server.Keys[0])
	reply := w.Run("doctor", "-v", "--json").Exits(0).Omits("k3Jd", "\x1b")
	reply.Report()
	steps := `(?s)\d\.\d{3}s  box: connecting to 127.0.0.1.*shows the host key.*offering ED25519.*logged in.*sending the doctor probe.*target printed`
	if !regexp.MustCompile(steps).MatchString(reply.Stderr) {
		t.Errorf("the trace is\n%s", reply.Stderr)
	}
}
