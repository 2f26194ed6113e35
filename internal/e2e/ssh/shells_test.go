//go:build linux

package ssh

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestEveryLoginShellOnOpenSSHAndDropbear(t *testing.T) {
	for _, shell := range []string{"bash", "dash", "zsh", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Shell: testenv.Need(t, shell, shell)})
			w.Add("openssh", account, w.Lab.OpenSSH(sshtest.Options{}))
			w.Add("dropbear", account, w.Lab.Dropbear())
			for _, result := range w.Run("smoke", "--all", "--doctor", "--json").Exits(0).Report().Results {
				if result.Cleanup != report.Confirmed || result.Facts.Hostname == "" {
					t.Errorf("%+v", result)
				}
			}
			w.LeavesNothing(t, account)
		})
	}
}

func TestASessionAsksForNoTerminalEnvironmentOrForwarding(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"LogLevel DEBUG1", "AcceptEnv *"}})
	w.Env = append(w.Env, "LANG=C", "DISPLAY=:0")
	w.Register("box", w.Lab.Anyone(), server.Port, server.Keys[0])
	w.Run("smoke", "--doctor").Exits(0)
	// sshd logs two lines for each channel that is opened.
	requests, commands := server.Logged("server_input_channel_req"), server.Logged("request exec")
	if commands != 2 || requests != commands || server.Logged("server_input_global_request") > 0 || server.Logged("server_input_channel_open") != 4 {
		t.Errorf("the server saw:\n%s", server.Log())
	}
}

func TestProbeShowPrintsTheBytesThatAreHashedAndRun(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Register("box", w.Lab.Anyone(), server.Port, server.Keys[0])
	w.Run("probe", "run", "smoke", "--json").Fails(3, report.DoctorStale)
	for _, id := range []string{"doctor", "smoke", "cleanup"} {
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(w.Run("probe", "show", id).Exits(0).Stdout)))
		w.Run("probe", "list").Says(hash)
		if ran := w.Run("probe", "run", id, "box", "--json").Exits(0).Result().Probes; len(ran) != 1 || ran[0].SHA256 != hash {
			t.Errorf("%s has the hash %s, but %v ran", id, hash, ran)
		}
	}
}

func TestAHostileHostNeitherHangsUsNorReachesTheTerminal(t *testing.T) {
	for name, startup := range map[string]string{
		"escape codes": `printf '\033]0;owned\007\033[2J\r\342\200\256READY\n'; echo "API_TOKEN=k3Jd8""s0Qm1Zx" >&2; exit`,
		"flood":        `exec yes "$(printf '\033[2J flood')"`,
		"one line":     `exec tr '\0' x </dev/zero >&2`,
		"stall":        `exec sleep 600`,
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			server := w.Lab.OpenSSH(sshtest.Options{})
			w.Register("box", w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": startup}}), server.Port, server.Keys[0])
			running := w.Start("doctor", "--timeout", "3s")
			peak := running.PeakMemory()
			reply := running.Reply().Exits(1).Says("next").Omits("\x1b", "\a", "\r", "\u202e", "\nREADY", "k3Jd8")
			if len(reply.Stdout) > 16<<10 || peak > 100<<20 {
				t.Errorf("printed %d bytes, and used %d MiB", len(reply.Stdout), peak>>20)
			}
		})
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	u.Env = append(u.Env, "TMPDIR="+u.UserHome)
	reply := u.Run("demo").Exits(0).Says("FAIL  shop", "REFUSED", "\nREADY", "HOST KEY CHANGED", "The chain is whole")
	t.Run("TheShopAnswers", func(t *testing.T) {
		testenv.Need(t, "curl", "curl")
		if !strings.Contains(reply.Stdout, "answered 503") {
			t.Error(reply)
		}
	})
	if left, _ := os.ReadDir(u.UserHome); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
