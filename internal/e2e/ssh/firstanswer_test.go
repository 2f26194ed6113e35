//go:build linux

package ssh

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

const yesPrompt = "Type yes: "

// sshKnows gives the user's ssh the host web behind gate, and a third host. It trusts the first two.
func sshKnows(w rig.World, webLines ...string) (account string, gate, web *sshtest.Server) {
	account, gate, web = w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}), w.Lab.OpenSSH(sshtest.Options{})
	w.UserFile(".ssh/config", fmt.Sprintf(
		"Host gate other\n HostName 127.0.0.1\n Port %d\nHost web\n%s\n HostName 127.0.0.1\n Port %d\n ProxyJump gate\nHost *\n User %s\n IdentityFile %s\n",
		gate.Port, strings.Join(webLines, "\n"), web.Port, account, w.Lab.Key))
	w.UserFile(".ssh/known_hosts", pinLine(gate, gate.Keys[0])+pinLine(web, web.Keys[0]))
	return account, gate, web
}

func wantTargets(t *testing.T, w rig.World, want string, selection ...string) {
	t.Helper()
	var names []string
	for _, result := range w.Run(append([]string{"list", "--json"}, selection...)...).Report().Results {
		names = append(names, result.Target)
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("the targets are %q, want %q", got, want)
	}
}

func TestDoctorAddsAnAliasOnlyAfterAYes(t *testing.T) {
	w := rig.NewWorld(t)
	_, gate, web := sshKnows(w)
	w.Stdin = "yes\n"
	w.Run("doctor", "web", "--json").Fails(2, report.TargetUnknown)
	w.AtTerminal("doctor", "web").Answer(yesPrompt, "\n").Reply().Exits(2)
	rig.ConnectAgent(t, w.User).Expect(report.TargetUnknown, "doctor", `{"targets": ["web"]}`)
	if wantTargets(t, w, ""); gate.Logged("Connection") > 0 {
		t.Error("it connected without a yes")
	}
	w.AtTerminal("doctor", "web").Answer(yesPrompt, "yes\n").Reply().Exits(0).
		Says("via gate", gate.Keys[0].Fingerprint(), web.Keys[0].Fingerprint(), "READY")
	wantTargets(t, w, "gate web")
	w.UserFile(".ssh/known_hosts", pinLine(web, gate.Keys[0]))
	w.Run("doctor", "web").Exits(0)
}

func TestDoctorTakesAnAddressOnceAndThenKnowsIt(t *testing.T) {
	w := rig.NewWorld(t)
	account, gate, web := sshKnows(w)
	for _, server := range []*sshtest.Server{gate, web} {
		address := rig.Address(account, server.Port)
		paste(w, t, w.Run("doctor", address, "--json").Fails(2, report.TargetUnknown).Next.Command)
		w.Run("doctor", address).Exits(0)
	}
	w.Run("import", "ssh-config", "--sync", "--prune").Exits(0).Says("0 removed")
	w.Run("doctor", "me:hunter2@127.0.0.1").Exits(2).Omits("hunter2")
}

func TestAHostThatSSHDoesNotTrustGetsTheGuidedFlow(t *testing.T) {
	w := rig.NewWorld(t)
	// ssh reads no file for this host, so the usual one vouches for nothing.
	account, gate, web := sshKnows(w, " UserKnownHostsFile /dev/null")
	w.AtTerminal("doctor", "web").Answer(yesPrompt, "yes\n").Answer(pastePrompt, gate.Keys[0].Fingerprint()+"\n").Reply().Exits(4)
	wantTargets(t, w, "gate")
	w.AtTerminal("doctor", "web").Answer(pastePrompt, web.Keys[0].Fingerprint()+"\n").Reply().Exits(0).Says("READY").Omits(yesPrompt)
	stranger := w.Lab.OpenSSH(sshtest.Options{})
	w.AtTerminal("doctor", rig.Address(account, stranger.Port)).Answer(pastePrompt, stranger.Keys[0].Fingerprint()+"\n").Reply().Exits(0)
}

func TestAnotherLoginOfAnAliasLeavesTheAliasFree(t *testing.T) {
	w := rig.NewWorld(t)
	sshKnows(w)
	w.Run("add", "ops@web", "--known-hosts", "~/.ssh/known_hosts").Exits(0)
	wantTargets(t, w, "gate web-ops")
}

func TestDoctorNeverCopiesARevokedKey(t *testing.T) {
	w := rig.NewWorld(t)
	_, _, web := sshKnows(w)
	w.UserFile(".ssh/known_hosts2", "@revoked * "+web.Keys[0].Public()+"\n")
	w.AtTerminal("doctor", "web").Reply().Exits(4).Says("revoked")
	wantTargets(t, w, "")
}

func TestAProxyCommandIsShownBeforeItIsCopied(t *testing.T) {
	w := rig.NewWorld(t)
	sshKnows(w, " ProxyCommand busybox nc %h %p")
	w.AtTerminal("doctor", "web").Answer(yesPrompt, "no\n").Reply().Exits(2).Says("proxy command", "busybox")
	err := w.Run("add", "web", "--known-hosts", "~/.ssh/known_hosts", "--tag", "prod", "--json").Says("ProxyCommand (").Omits("busybox nc").Fails(2, report.Usage)
	wantTargets(t, w, "")
	paste(w, t, err.Next.Command)
	w.Run("doctor", "--tag", "prod").Exits(0)
}

func TestARootLoginIsAddedOnlyOnPurpose(t *testing.T) {
	w := rig.NewWorld(t)
	w.UserFile(".ssh/config", "Host pod\n HostName 127.0.0.1\n Port 2200\n User root\n")
	w.UserFile(".ssh/known_hosts", "[127.0.0.1]:2200 "+w.Lab.Key.Public()+"\n")
	err := w.Run("doctor", "pod", "--json").Says("root").Fails(2, report.Usage)
	wantTargets(t, w, "")
	paste(w, t, err.Next.Command)
	w.Run("show", "pod").Exits(0).Says(w.Lab.Key.Fingerprint())
}

func TestAConsolesBlockIsTakenWholeAndNoneOfItReachesTheShell(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	block := "-----BEGIN SSH HOST KEY FINGERPRINTS-----\n" + w.Lab.Run("ssh-keygen", "-lf", string(w.Lab.NewKey("ecdsa", ""))+".pub") +
		w.Lab.Run("ssh-keygen", "-lf", string(server.Keys[0])+".pub") + "-----END SSH HOST KEY FINGERPRINTS-----"
	w.Register("box", "me", server.Port, w.Lab.Key)
	os.Remove(w.Home + "/known_hosts")
	left := atShell(w, t, `spark-remote trust box; echo finished; read -r rest; echo "left [$rest]"`, pastePrompt, block, "finished", "\n")
	if !strings.Contains(left, "left []") || !strings.Contains(w.Read("known_hosts"), server.Keys[0].Public()) {
		t.Errorf("pinned %q, and showed %s", w.Read("known_hosts"), left)
	}
}

// atShell runs a script on a terminal. The dialogue is pairs of what to wait for and what to type.
func atShell(w rig.World, t *testing.T, script string, dialogue ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", `PATH=$0:$PATH; eval "$1"`, filepath.Dir(clitest.Binary(t)), script)
	shell.Env = w.Env
	terminal, err := pty.Start(shell)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	defer shell.Wait()
	var screen string
	for buffer := make([]byte, 4096); ; {
		n, err := terminal.Read(buffer)
		if err != nil {
			return screen
		}
		screen += string(buffer[:n])
		if len(dialogue) > 0 && strings.Contains(screen, dialogue[0]) {
			terminal.WriteString(dialogue[1])
			dialogue = dialogue[2:]
		}
	}
}
