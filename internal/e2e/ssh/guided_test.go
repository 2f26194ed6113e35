//go:build linux

package ssh

import (
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

const pastePrompt = "Paste that line: "

func TestGuidedAddTakesTheConsolesLineForAKeyOfAnyType(t *testing.T) {
	w := rig.NewWorld(t)
	keys := []sshtest.Key{w.Lab.NewKey("ed25519", ""), w.Lab.NewKey("rsa", "")}
	server := w.Lab.OpenSSH(sshtest.Options{Keys: keys})
	w.AtTerminal("add", "box", rig.Address(w.Lab.Anyone(), server.Port), "-i", string(w.Lab.Key), "--set", rig.AnyPrivilege()).
		Answer(pastePrompt, "yes\n").
		Answer(pastePrompt, w.Lab.Run("ssh-keygen", "-lf", string(keys[1])+".pub")).
		Reply().Exits(0).Says(keys[0].Fingerprint(), "ssh-keygen -lf", "spark-remote doctor box")
	if server.Logged("Accepted") > 0 || !strings.Contains(w.Read("known_hosts"), keys[1].Public()) {
		t.Errorf("pinned %q; the server saw:\n%s", w.Read("known_hosts"), server.Log())
	}
	if got := w.Run("doctor", "--json").Exits(0).Check("identity"); got.Status != report.Pass {
		t.Errorf("got %+v", got)
	}
}

func TestGuidedAddSavesNothingOnAMismatchOrAnInterrupt(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.AtTerminal("add", "box", rig.Address("me", server.Port)).Answer(pastePrompt, w.Lab.Key.Fingerprint()+"\n").Reply().Exits(4)
	w.AtTerminal("add", "box", rig.Address("me", server.Port)).Answer(pastePrompt, "\x03").Reply().Exits(130)
	if _, err := os.Stat(w.Home + "/targets/box.toml"); err == nil || w.Read("known_hosts") != "" {
		t.Error("something was saved")
	}
}

func TestAnUnverifiedPinWarnsUntilItIsVerified(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Run("add", "box", rig.Address(w.Lab.Anyone(), server.Port), "-i", string(w.Lab.Key), "--set", rig.AnyPrivilege()).Exits(0)
	w.Stdin = "unverified\n"
	w.Run("trust", "box").Exits(4) // piped input is not a person
	w.AtTerminal("trust", "box").Answer(pastePrompt, "unverified\n").Reply().Exits(0)
	if got := w.Run("doctor", "--json").Exits(0).Check("identity"); got.Status != report.Warn {
		t.Errorf("got %+v", got)
	}
	w.Run("trust", "box", "--fingerprint", server.Keys[0].Fingerprint()).Exits(0)
	if got := w.Run("doctor", "--json").Exits(0).Check("identity"); got.Status != report.Pass {
		t.Errorf("got %+v", got)
	}
}

func TestAChangedKeyStopsEverythingUntilItIsReplaced(t *testing.T) {
	w := rig.NewWorld(t)
	account, pinned := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{})
	w.Add("box", account, pinned)
	w.Run("doctor").Exits(0)
	pinned.Stop()
	swapped := w.Lab.OpenSSH(sshtest.Options{Port: pinned.Port})
	offered := swapped.Keys[0].Fingerprint()
	for _, args := range [][]string{{"smoke"}, {"doctor", "--wait", "1m"}, {"cleanup"}, {"trust", "box", "--fingerprint", offered},
		{"add", "box", rig.Address(account, pinned.Port), "--fingerprint", offered}} {
		if err := w.Run(append(args, "--json")...).Fails(4, report.HostKeyChanged); strings.Contains(err.Next.Command, offered) || !err.NeedsHuman || err.Retriable {
			t.Errorf("%q: %+v", args, err)
		}
	}
	w.Run("doctor").Says("HOST KEY CHANGED", pinned.Keys[0].Fingerprint(), offered)
	if swapped.Logged(account) > 0 {
		t.Errorf("a login was tried:\n%s", swapped.Log())
	}
	w.AtTerminal("trust", "box", "--replace").Answer(pastePrompt, offered+"\n").Reply().Exits(0)
	w.Run("smoke", "--json").Fails(3, report.DoctorStale)
	if w.Run("smoke", "--doctor").Exits(0); strings.Contains(w.Read("known_hosts"), pinned.Keys[0].Public()) {
		t.Error("the old key is still pinned")
	}
}

func TestColourOnlyOnATerminalAndNotWithNoColor(t *testing.T) {
	w := rig.NewWorld(t)
	w.AtTerminal("doctor", "box").Reply().Says("\x1b[")
	w.Run("doctor", "box").Omits("\x1b")
	w.Env = append(w.Env, "NO_COLOR=1")
	w.AtTerminal("doctor", "box").Reply().Omits("\x1b")
}
