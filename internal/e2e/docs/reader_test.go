//go:build linux

package docs

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A reader has one bash at a terminal, in the folder ~/work, on a network with loopback alone.
type reader struct {
	rig.World
	t        *testing.T
	script   io.Writer
	terminal *os.File
	account  string // on every host
	prepare  string // a Prepare script for the hosts that start next
}

// A step is a command, what the reader does around it, and how it ends.
type step struct {
	command string
	first   string   // a command for what the page's prose asks for or assumes
	answers []string // prompts, each followed by the keys to type
	exits   int
	says    string
}

func newReader(t *testing.T) *reader {
	r := &reader{World: rig.NewWorld(t), t: t}
	r.OwnNetwork(t)
	r.Home = r.UserHome + "/.spark-remote"
	path := r.UserHome + "/bin:" + filepath.Dir(clitest.Binary(t)) + ":" + os.Getenv("PATH")
	r.Env = append(r.Env, "SPARK_REMOTE_HOME=", "PATH="+path, "NO_COLOR=1")

	commands, script, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer commands.Close()
	bash := exec.Command(testenv.Need(t, "bash", "bash"), "-u", "-o", "pipefail", "/dev/fd/3")
	bash.Env, bash.Dir, bash.ExtraFiles = r.Env, r.UserHome, []*os.File{commands}
	if r.terminal, err = pty.Start(bash); err != nil {
		t.Fatal(err)
	}
	// A prompt that nobody answers would wait for ever.
	patience := time.AfterFunc(4*time.Minute, func() { syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) })
	t.Cleanup(func() {
		script.Close()
		r.terminal.Close()
		bash.Wait()
		patience.Stop()
	})
	r.script = script
	// This machine may be short of memory, which would fail a strict doctor.
	r.prepare = "mount --bind " + r.LabFile("MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n") + " /proc/meminfo\n"
	r.do("exec 3<&-; trap : INT; mkdir -m 700 .ssh bin work && cd work")
	return r
}

func (r *reader) do(format string, args ...any) string {
	r.t.Helper()
	return r.paste(step{command: fmt.Sprintf(format, args...)})
}

func (r *reader) export(variables ...string) {
	r.Env = append(r.Env, variables...)
	r.do("export '%s'", strings.Join(variables, "' '"))
}

// put writes files of the working folder, given as names and texts. They may be executed.
func (r *reader) put(files ...string) {
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(r.UserHome, "work", files[i])
		r.Lab.Append(path, files[i+1])
		os.Chmod(path, 0o755)
	}
}

var exitStatus = regexp.MustCompile(`\[exit (\d+)\]\r\n`)

// paste returns what the command showed. It stops the test unless the command ends as the step says.
func (r *reader) paste(s step) string {
	r.t.Helper()
	fmt.Fprintf(r.script, "%s\ncase $? in 0) :\n%s\n;; *) (exit 99) ;; esac\necho \"[exit $?]\"\n", cmp.Or(s.first, ":"), s.command)
	screen, answered, buffer := "", 0, make([]byte, 1<<16)
	for !exitStatus.MatchString(screen) {
		n, err := r.terminal.Read(buffer)
		if screen += string(buffer[:n]); err != nil {
			r.t.Fatalf("$ %s\n%s\nthe shell has ended: %v", s.command, screen, err)
		}
		if len(s.answers) > 0 && strings.Contains(screen[answered:], s.answers[0]) {
			r.terminal.WriteString(s.answers[1])
			s.answers, answered = s.answers[2:], len(screen)
		}
	}
	r.t.Logf("$ %s\n%.3000s", s.command, screen)
	status, _ := strconv.Atoi(exitStatus.FindStringSubmatch(screen)[1])
	if status != s.exits || len(s.answers) > 0 || !strings.Contains(screen, s.says) {
		r.t.Fatalf("got exit %d, want %d, the text %q and the prompts %q", status, s.exits, s.says, s.answers)
	}
	return screen
}
