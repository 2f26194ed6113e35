//go:build unix

package clitest

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A Terminal is a run with a person at a pseudo-terminal.
type Terminal struct {
	t       testing.TB
	command *exec.Cmd
	pty     *os.File
	closed  chan struct{}

	mu     sync.Mutex
	screen []byte
	seen   int // how much of the screen Answer has used up
}

// AtTerminal starts a run whose streams and controlling terminal are a pseudo-terminal.
func (u *User) AtTerminal(args ...string) *Terminal {
	u.t.Helper()
	term := &Terminal{t: u.t, command: u.Command(args...), closed: make(chan struct{})}
	var err error
	if term.pty, err = pty.Start(term.command); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { term.pty.Close() })
	go func() {
		defer close(term.closed)
		for buffer := make([]byte, 4096); ; {
			n, err := term.pty.Read(buffer)
			term.mu.Lock()
			term.screen = append(term.screen, buffer[:n]...)
			term.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return term
}

// Answer waits for a prompt, and then types the keys, which should end in a newline.
func (term *Terminal) Answer(prompt, keys string) *Terminal {
	term.t.Helper()
	testenv.Eventually(term.t, "the terminal shows "+prompt, func() bool {
		term.mu.Lock()
		defer term.mu.Unlock()
		at := strings.Index(string(term.screen[term.seen:]), prompt)
		if at >= 0 {
			term.seen += at + len(prompt)
		}
		return at >= 0
	})
	term.pty.WriteString(keys)
	return term
}

// Reply waits for the end, and gives the whole screen as Stdout.
func (term *Terminal) Reply() Reply {
	term.command.Wait()
	<-term.closed
	status := term.command.ProcessState.ExitCode()
	return Reply{t: term.t, Args: term.command.Args[1:], Status: status, Stdout: string(term.screen)}
}
