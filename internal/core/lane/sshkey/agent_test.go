//go:build linux

package sshkey

import (
	"crypto/ed25519"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/agent"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestABusyAgentSignsForAWholeFleet(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "a")
	program := exec.Command(testenv.Need(t, "ssh-agent", "openssh-client"), "-D", "-a", socket)
	if err := program.Start(); err != nil {
		t.Fatal(err)
	}
	defer program.Wait()
	defer program.Process.Kill()
	a := newAgent(socket)
	_, key, _ := ed25519.GenerateKey(nil)
	testenv.Eventually(t, "the agent holds the key", func() bool {
		return a.call(t.Context(), func(to agent.ExtendedAgent) error { return to.Add(agent.AddedKey{PrivateKey: key}) }) == nil
	})
	held, err := a.keys()
	if err != nil {
		t.Fatal(err)
	}

	program.Process.Signal(syscall.SIGSTOP)
	time.AfterFunc(time.Second, func() { program.Process.Signal(syscall.SIGCONT) })
	const hosts = 512
	outcomes := make(chan error, hosts)
	for range hosts {
		go func() {
			_, err := a.signer(t.Context(), held[0].public).Sign(nil, []byte("a login"))
			outcomes <- err
		}()
	}
	for range hosts {
		if err := <-outcomes; err != nil {
			t.Fatal(err)
		}
	}
}
