package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// lockKey makes the line that authorize prints the only one for an account, on either server.
func (w world) lockKey(account string, edit *strings.Replacer) {
	line := edit.Replace(w.Run("authorize", "box").Exits(0).Stdout)
	os.WriteFile(w.lab.AuthorizedKeys, []byte(line), 0o644)
	os.WriteFile(w.lab.Dir+"/"+account+"/.ssh/authorized_keys", []byte(line), 0o644)
}

// framed is a script as the loader expects it.
func framed(header, script string) string {
	return "#SR1 " + header + "\n#" + strings.ReplaceAll(strings.TrimSuffix(script, "\n"), "\n", "\n#") + "\n#SR1-END\n\n\n"
}

const (
	someNonce = "0123456789abcdef0123456789abcdef"
	trespass  = "touch /tmp/ran"
)

func (w world) wantNoTrespass(t *testing.T) {
	t.Helper()
	if left := w.lab.Run("ls", "-A", w.lab.Tmp); left != "" {
		t.Errorf("the locked key left %q", left)
	}
}

func TestALockedKeyRunsOurProbesAndNothingElse(t *testing.T) {
	smoke, _ := probes.Lookup("smoke")
	for _, kind := range []string{"OpenSSH", "Dropbear"} {
		for shell, debianPackage := range map[string]string{"bash": "bash", "dash": "dash", "zsh": "zsh", "fish": "fish", "tcsh": "tcsh"} {
			t.Run(kind+" "+shell, func(t *testing.T) {
				w := newWorld(t)
				account := w.lab.Add(sshtest.Account{Shell: testenv.Need(t, shell, debianPackage)})
				server := w.startServer(kind)
				w.register("box", account, server.Port, server.Keys[0])
				w.lockKey(account, strings.NewReplacer())
				w.Run("smoke", "--doctor").Exits(0)
				for status, input := range map[int]string{97: trespass + "\n", 99: framed(someNonce+" 5", trespass+"\n"+smoke.Script())} {
					client := w.ssh(t, w.lab.Key, account, server.Port, trespass)
					client.Stdin = strings.NewReader(input)
					if out, _ := client.CombinedOutput(); client.ProcessState.ExitCode() != status {
						t.Errorf("want exit %d, got %v: %s", status, client.ProcessState, out)
					}
				}
				if _, err := os.Stat(w.lab.Tmp + "/ran"); err == nil {
					t.Error("the locked key ran a command")
				}
			})
		}
	}
}

func TestALockedKeyGetsNoTerminalFilesOrTunnel(t *testing.T) {
	w := newWorld(t)
	account := w.lab.Add(sshtest.Account{Files: map[string]string{".ssh/rc": trespass}})
	server := w.lab.OpenSSH(sshtest.Options{Config: []string{"Subsystem sftp internal-sftp"}})
	w.register("box", account, server.Port, server.Keys[0])
	w.lockKey(account, strings.NewReplacer())
	for want, args := range map[string][]string{
		"PTY allocation request failed": {"-tt"}, "administratively prohibited": {"-W", fmt.Sprint("127.0.0.1:", server.Port)}, "SR1-READY": {"-s", "sftp"},
	} {
		if out, err := w.ssh(t, w.lab.Key, account, server.Port, args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("ssh %q: %v: %s", args, err, out)
		}
	}
	w.wantNoTrespass(t)
}

// Whoever holds the key chooses the header line, and what follows the script.
func TestWhatALockedKeySendsBesideAProbeIsOnlyData(t *testing.T) {
	for _, shell := range []string{"dash", "bash"} {
		t.Run(shell, func(t *testing.T) {
			w := newWorld(t)
			account := w.lab.Add(sshtest.Account{})
			server := w.lab.OpenSSH(sshtest.Options{Prepare: "mount --bind " + testenv.Need(t, shell, shell) + " /bin/sh"})
			w.register("box", account, server.Port, server.Keys[0])
			w.lockKey(account, strings.NewReplacer())
			bait := "a[$(" + trespass + ")];" + trespass + ";`" + trespass + "`"
			for _, probe := range probes.All() {
				for header, runs := range map[string]bool{someNonce + " 20 " + strings.Repeat(bait+"|", 3) + "/" + bait: true, "../" + someNonce[3:] + " 20": false, someNonce + " a[$(>/tmp/ran)]": false} {
					client := w.ssh(t, w.lab.Key, account, server.Port, "-T")
					input, _ := client.StdinPipe()
					output, _ := client.StdoutPipe()
					client.Start()
					io.WriteString(input, framed(header, probe.Script())+trespass+"\n")
					ended := false
					for lines := bufio.NewScanner(output); !ended && lines.Scan(); {
						ended = strings.HasPrefix(lines.Text(), someNonce+" END")
					}
					input.Close()
					// The declared probe runs only for the input that the line grants.
					if client.Wait(); ended != (runs && probe.ID() != "declared") {
						t.Errorf("%s with the header %q: ran to its end: %t", probe.ID(), header, ended)
					}
				}
			}
			w.wantNoTrespass(t)
		})
	}
}

func TestALineThatFitsNoReleaseSaysToAuthorizeAgain(t *testing.T) {
	w := newWorld(t)
	account, server := w.lab.Add(sshtest.Account{}), w.lab.OpenSSH(sshtest.Options{})
	w.register("box", account, server.Port, server.Keys[0])
	doctor, _ := probes.Lookup("doctor")
	w.lockKey(account, strings.NewReplacer(doctor.SHA256(), someNonce+someNonce))
	err := w.Run("doctor", "--json").Says("fits no release").Fails(1, report.ProbeHashMismatch)
	wantNext(t, err, report.Client, "spark-remote authorize box")
	w.paste(t, err.Next.Command+" > "+w.lab.AuthorizedKeys)
	w.Run("doctor").Exits(0)
}

func TestAuthorizeNeverGuessesTheKey(t *testing.T) {
	w := newWorld(t)
	w.register("box", "someone", sshtest.FreePort(t), w.lab.Key, "identity_file=")
	w.crowdAgent(t, 0)
	w.paste(t, "ssh-add "+string(w.lab.Key))
	if line := w.Run("authorize", "box").Exits(0).Says(w.lab.Key.Public()).Stdout; strings.Count(line, "\n") != 1 || !strings.HasPrefix(line, `restrict,command="`) {
		t.Errorf("printed %q", line)
	}
	w.paste(t, "ssh-add "+string(w.lab.NewKey("ed25519", "")))
	w.Run("authorize", "box", "--json").Says("identity_file").Fails(2, report.Usage)
}
