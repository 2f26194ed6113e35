package lanetest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/targets"
)

// RunBoundary tests the further promises of the sandboxes that we build on this
// machine. Every runaway here stops by itself, should its cap fail.
func RunBoundary(t *testing.T, handle lane.Handle, env lane.Env, target targets.Target) {
	_, start := lane.Unseal(handle)
	target.CPU, target.Memory, target.Processes, target.Scratch = 1, 128<<20, 24, 8<<20
	s := suite{start(env), target}
	t.Cleanup(s.lane.Close)
	t.Run("NothingOfThisMachineIsInReach", s.nothingInReach)
	t.Run("TheProxyIsTheOnlyWayOut", s.onlyTheProxy)
	t.Run("ExitEndsTheTree", func(t *testing.T) { s.tryTree(t, "", trial{}).ends(t, 0, "started\n") })
	t.Run("SignalsWorkAsUsual", s.signalsWork)
	t.Run("LockedFilesAreTakenBack", s.lockedFiles)
	t.Run("OnlyThisHomesSandboxesAreSwept", func(t *testing.T) { s.sweepsOurOwn(t, start(Env())) })
	for _, runaway := range []struct{ name, cause, script string }{
		{"Memory", lane.CauseMemory, `for i in 1 2 3 4; do dd if=/dev/zero bs=80M count=1 | sleep 30 & done; wait`},
		{"Processes", lane.CauseProcesses, `for i in $(seq 100); do sleep 30 & done; wait`},
		{"Tmp", lane.CauseDisk, `for i in 1 2 3 4; do head -c 4000000 /dev/zero >/tmp/$i; done; exit 0`},
		{"Workspace", lane.CauseDisk, `for i in 1 2 3 4; do head -c 4000000 /dev/zero >$i; done; sleep 30`},
		{"OneFile", lane.CauseDisk, `head -c 64000000 /dev/zero >big; exit 0`},
	} {
		t.Run("Runaway"+runaway.name+"IsEndedAndNamed", func(t *testing.T) {
			command := script(runaway.script + "; echo survived")
			command.Workspace = privateFolder(t)
			r := s.try(t, trial{Command: command})
			if r.reaches(t, runaway.cause); r.stdout != "" {
				t.Error("it ran to its end")
			}
			if big, err := os.Stat(command.Workspace + "/big"); err == nil && big.Size() > 2*int64(target.Scratch) {
				t.Errorf("one file grew to %d bytes", big.Size())
			}
		})
	}
}

// answer serves one line to each client that sends one.
func answer(t *testing.T, network, address, line string) net.Addr {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			asked, _ := bufio.NewReader(client).ReadString('\n')
			fmt.Fprint(client, line, " ", asked)
			client.Close()
		}
	}()
	return listener.Addr()
}

// dialHost prints something only if it reaches this machine's loopback.
func dialHost(t *testing.T) string {
	return fmt.Sprintf("echo hello | busybox nc 127.0.0.1 %d\n",
		answer(t, "tcp", "127.0.0.1:0", "host").(*net.TCPAddr).Port)
}

func (s suite) nothingInReach(t *testing.T) {
	outside := t.TempDir()
	os.WriteFile(outside+"/private", []byte("private\n"), 0o644)
	command := script(dialHost(t) + `cat "$0/private"; [ "$(id -u)" != 0 ] || echo root
		for folder in / /bin /etc /dev; do touch $folder/escaped && echo wrote $folder; done
		env | cut -d= -f1 | grep -vxE 'PATH|HOME|TMPDIR|LANG|PWD|OLDPWD|SHLVL|HOSTNAME|TERM|container|_'
		cp "$(which busybox)" /tmp/echo && /tmp/echo done`)
	command.Argv = append(command.Argv, outside)
	s.try(t, trial{Command: command}).ends(t, 0, "done\n")
}

func (s suite) onlyTheProxy(t *testing.T) {
	folder, err := os.MkdirTemp("", "proxy-") // short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	command := script(dialHost(t) + `touch /run/spark-remote/proxy/file && echo wrote
		echo hello | busybox nc 127.0.0.1 "${HTTPS_PROXY##*:}"`)
	command.Proxy = filepath.Join(folder, "socket")
	answer(t, "unix", command.Proxy, "proxy")
	s.try(t, trial{Command: command}).ends(t, 0, "proxy hello\n")
}

func (s suite) sweepsOurOwn(t *testing.T, anotherHome lane.Lane) {
	anotherTarget := s
	anotherTarget.target.Name += "2"
	list := func(s suite) []lane.Leftover {
		ctx, conn, _ := s.open(t)
		left, err := conn.(lane.Sweeper).Leftovers(ctx)
		if err != nil {
			t.Fatal(err)
		}
		return left
	}
	ctx, running, spec := s.open(t)
	command := script("echo started; sleep 30; echo survived")
	command.Timeout = time.Minute
	started, ended := make(chan struct{}), make(chan struct{})
	stdout := output{onFirst: func() { close(started) }}
	go func() {
		defer close(ended)
		running.(lane.Runner).Run(ctx, command, lane.Streams{Stdout: &stdout, Stderr: io.Discard})
	}()
	select {
	case <-started:
	case <-ended:
		t.Fatal("the command did not start")
	}
	if theirs := append(list(suite{anotherHome, s.target}), list(anotherTarget)...); len(theirs) > 0 {
		t.Errorf("another home or target claims %v", theirs)
	}
	_, sweeper, _ := s.open(t)
	if left := list(s); len(left) != 1 || left[0].RunID != spec.RunID {
		t.Errorf("found %v, want the run %s", left, spec.RunID)
	} else if err := sweeper.(lane.Sweeper).Sweep(ctx, left[0]); err != nil {
		t.Error(err)
	}
	if <-ended; stdout.text.String() != "started\n" {
		t.Errorf("stdout %q", &stdout.text)
	}
	s.closeClean(t, running)
}

func (s suite) signalsWork(t *testing.T) {
	r := s.try(t, trial{Command: script(`kill -INT $$; echo ignored`)})
	if r.ends(t, 130, ""); r.stderr != "" {
		t.Errorf("stderr %q", r.stderr)
	}
}

func (s suite) lockedFiles(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	os.WriteFile(outside, nil, 0o200)
	command := script(
		`mkdir -p a/b; echo x >a/b/c; ln -s "$0" link; echo x >setuid; chmod 6755 setuid; chmod 0 a/b/c a/b a .`)
	command.Argv, command.Workspace = append(command.Argv, outside), privateFolder(t)
	s.try(t, trial{Command: command}).ends(t, 0, "")
	var modes []string
	for _, name := range []string{".", "a", "a/b/c", "setuid", "link"} {
		info, err := os.Stat(filepath.Join(command.Workspace, name))
		if err != nil {
			t.Fatal(err)
		}
		modes = append(modes, info.Mode().String())
	}
	if got, want := strings.Join(modes, " "), "drwx------ drwx------ -r-------- -rwxr-xr-x --w-------"; got != want {
		t.Errorf("modes %s, want %s", got, want)
	}
}
