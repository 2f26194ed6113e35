//go:build linux

package ssh

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// framed is a script as the loader expects it.
func framed(header, script string) string {
	return "#SR1 " + header + "\n#" + strings.ReplaceAll(strings.TrimSuffix(script, "\n"), "\n", "\n#") + "\n#SR1-END\n\n\n"
}

func wantNoTrespass(w rig.World, t *testing.T) {
	t.Helper()
	if left := w.Lab.Run("ls", "-A", w.Lab.Tmp); left != "" {
		t.Errorf("the locked key left %q", left)
	}
}

func TestALockedKeyRunsOurProbesAndNothingElse(t *testing.T) {
	smoke, _ := probes.Lookup("smoke")
	for _, kind := range []string{"OpenSSH", "Dropbear"} {
		for shell, debianPackage := range map[string]string{"bash": "bash", "dash": "dash", "zsh": "zsh", "fish": "fish", "tcsh": "tcsh"} {
			t.Run(kind+" "+shell, func(t *testing.T) {
				w := rig.NewWorld(t)
				account := w.Lab.Add(sshtest.Account{Shell: testenv.Need(t, shell, debianPackage)})
				server := w.StartServer(kind)
				w.Register("box", account, server.Port, server.Keys[0])
				w.LockKey(account, strings.NewReplacer())
				w.Run("smoke", "--doctor").Exits(0)
				for status, input := range map[int]string{97: rig.Trespass + "\n", 99: framed(rig.SomeNonce+" 5", rig.Trespass+"\n"+smoke.Script())} {
					client := plainSSH(w, t, w.Lab.Key, account, server.Port, rig.Trespass)
					client.Stdin = strings.NewReader(input)
					if out, _ := client.CombinedOutput(); client.ProcessState.ExitCode() != status {
						t.Errorf("want exit %d, got %v: %s", status, client.ProcessState, out)
					}
				}
				if _, err := os.Stat(w.Lab.Tmp + "/ran"); err == nil {
					t.Error("the locked key ran a command")
				}
			})
		}
	}
}

func TestALockedKeyGetsNoTerminalFilesOrTunnel(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{Files: map[string]string{".ssh/rc": rig.Trespass}})
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"Subsystem sftp internal-sftp"}})
	w.Register("box", account, server.Port, server.Keys[0])
	w.LockKey(account, strings.NewReplacer())
	for want, args := range map[string][]string{
		"PTY allocation request failed": {"-tt"}, "administratively prohibited": {"-W", fmt.Sprint("127.0.0.1:", server.Port)}, "SR1-READY": {"-s", "sftp"},
	} {
		if out, err := plainSSH(w, t, w.Lab.Key, account, server.Port, args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("ssh %q: %v: %s", args, err, out)
		}
	}
	wantNoTrespass(w, t)
}

// Whoever holds the key chooses the header line, and what follows the script.
func TestWhatALockedKeySendsBesideAProbeIsOnlyData(t *testing.T) {
	for _, shell := range []string{"dash", "bash"} {
		t.Run(shell, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{})
			server := w.Lab.OpenSSH(sshtest.Options{Prepare: "mount --bind " + testenv.Need(t, shell, shell) + " /bin/sh"})
			w.Register("box", account, server.Port, server.Keys[0])
			w.LockKey(account, strings.NewReplacer())
			bait := "a[$(" + rig.Trespass + ")];" + rig.Trespass + ";`" + rig.Trespass + "`"
			for _, probe := range probes.All() {
				for header, runs := range map[string]bool{rig.SomeNonce + " 20 " + strings.Repeat(bait+"|", 3) + "/" + bait: true, "../" + rig.SomeNonce[3:] + " 20": false, rig.SomeNonce + " a[$(>/tmp/ran)]": false} {
					client := plainSSH(w, t, w.Lab.Key, account, server.Port, "-T")
					input, _ := client.StdinPipe()
					output, _ := client.StdoutPipe()
					client.Start()
					io.WriteString(input, framed(header, probe.Script())+rig.Trespass+"\n")
					ended := false
					for lines := bufio.NewScanner(output); !ended && lines.Scan(); {
						ended = strings.HasPrefix(lines.Text(), rig.SomeNonce+" END")
					}
					input.Close()
					// These two run only for the input that the line grants.
					if client.Wait(); ended != (runs && probe.ID() != "declared" && probe.ID() != "logs") {
						t.Errorf("%s with the header %q: ran to its end: %t", probe.ID(), header, ended)
					}
				}
			}
			wantNoTrespass(w, t)
		})
	}
}

func TestALineThatFitsNoReleaseSaysToAuthorizeAgain(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{})
	w.Register("box", account, server.Port, server.Keys[0])
	doctor, _ := probes.Lookup("doctor")
	w.LockKey(account, strings.NewReplacer(doctor.SHA256(), rig.SomeNonce+rig.SomeNonce))
	err := w.Run("doctor", "--json").Says("from a release that lacks").Fails(1, report.ProbeHashMismatch)
	rig.WantNext(t, err, report.Client, "spark-remote authorize box")
	paste(w, t, err.Next.Command+" > "+w.Lab.AuthorizedKeys)
	w.Run("doctor").Exits(0)
}

func TestAuthorizeNeverGuessesTheKey(t *testing.T) {
	w := rig.NewWorld(t)
	w.Register("box", "someone", sshtest.FreePort(t), w.Lab.Key, "identity_file=")
	crowdAgent(w, t, 0)
	paste(w, t, "ssh-add "+string(w.Lab.Key))
	if line := w.Run("authorize", "box").Exits(0).Says(w.Lab.Key.Public()).Stdout; strings.Count(line, "\n") != 1 || !strings.HasPrefix(line, `restrict,command="`) {
		t.Errorf("printed %q", line)
	}
	paste(w, t, "ssh-add "+string(w.Lab.NewKey("ed25519", "")))
	w.Run("authorize", "box", "--json").Says("identity_file").Fails(2, report.Usage)
}
