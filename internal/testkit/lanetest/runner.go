package lanetest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// RunCommands tests what every lane.Runner owes. The sandbox needs no more than busybox has.
func RunCommands(t *testing.T, handle lane.Handle, env lane.Env, target targets.Target) {
	_, start := lane.Unseal(handle)
	s := suite{start(env), target}
	t.Cleanup(s.lane.Close)
	t.Run("ArgvArrivesAsItIs", s.argvArrives)
	t.Run("StreamsAndStatusPassThrough", s.streamsPass)
	t.Run("MissingProgramExits127", s.missingProgram)
	t.Run("FoldersComeBack", s.foldersComeBack)
	t.Run("SecretsArriveWholeAndInNoArgv", s.secretsArrive)
	t.Run("TimeoutEndsTheTree", s.timeoutEndsTree)
	t.Run("CancelEndsTheTree", s.cancelEndsTree)
	t.Run("UnenforceableCommandsAreRefused", s.refusals)
}

// An output is a stream that a test can watch while it is written.
type output struct {
	mu      sync.Mutex
	text    bytes.Buffer
	onFirst func()
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.text.Len() == 0 && o.onFirst != nil {
		o.onFirst()
	}
	return o.text.Write(data)
}

// A trial is one command, and then what came of it.
type trial struct {
	lane.Command
	stdin string
	// onOutput is called at the first byte on stdout, and may end the run.
	onOutput func(cancel func())

	lane.Exit
	err            error
	stdout, stderr string
}

func script(text string) lane.Command { return lane.Command{Argv: []string{"sh", "-c", text}} }

// try runs a command over a new connection, and checks that nothing is left of it.
func (s suite) try(t *testing.T, r trial) trial {
	t.Helper()
	ctx, conn, _ := s.open(t)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.Timeout == 0 {
		r.Timeout = time.Minute
	}
	var stdout, stderr output
	if r.onOutput != nil {
		stdout.onFirst = func() { r.onOutput(cancel) }
	}
	streams := lane.Streams{Stdout: &stdout, Stderr: &stderr}
	if r.stdin != "" {
		streams.Stdin = strings.NewReader(r.stdin)
	}
	r.Exit, r.err = conn.(lane.Runner).Run(ctx, r.Command, streams)
	r.stdout, r.stderr = stdout.text.String(), stderr.text.String()
	s.closeClean(t, conn)
	return r
}

// ends fails the test unless the command ended so, and printed that.
func (r trial) ends(t *testing.T, code int, stdout string) {
	t.Helper()
	if r.err != nil || r.Exit != (lane.Exit{Code: code}) || r.stdout != stdout {
		t.Errorf("got %+v, error %v, stdout %.2000q, stderr %.2000q; want exit %d and %.2000q",
			r.Exit, r.err, r.stdout, r.stderr, code, stdout)
	}
}

// reaches fails the test unless a limit ended the command.
func (r trial) reaches(t *testing.T, cause string) {
	t.Helper()
	if r.err != nil || r.Cause != cause || r.Code == 0 {
		t.Errorf("got %+v, error %v, stdout %.2000q, stderr %.2000q; want the cause %q",
			r.Exit, r.err, r.stdout, r.stderr, cause)
	}
}

// OddName is the name of the suite's folders. It would break a backend's option if it were not quoted.
// The test of a backend that refuses such a name sets another.
var OddName = `a "b",readonly:é`

func privateFolder(t *testing.T) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), OddName)
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	return folder
}

func (s suite) argvArrives(t *testing.T) {
	words := []string{"", "a b", "$HOME", "`id`", "*", "; exit 3", "'\"\\", "two\nlines", "--privileged", "é"}
	r := s.try(t, trial{Command: lane.Command{Argv: append([]string{"printf", "[%s]"}, words...)}})
	r.ends(t, 0, "["+strings.Join(words, "][")+"]")
}

func (s suite) streamsPass(t *testing.T) {
	input := strings.Repeat("go\n\x00\x1e\xff\r\n", 20000)
	// Docker's client has the status 125 for its own failures.
	r := s.try(t, trial{Command: script(`cat; printf 'a\036b' >&2; exit 125`), stdin: input})
	if r.ends(t, 125, input); r.stderr != "a\x1eb" {
		t.Errorf("stderr %q", r.stderr)
	}
}

func (s suite) missingProgram(t *testing.T) {
	r := s.try(t, trial{Command: lane.Command{Argv: []string{"no-such-program"}}})
	if r.ends(t, 127, ""); !strings.Contains(r.stderr, "no-such-program") {
		t.Errorf("stderr %q does not name the program", r.stderr)
	}
}

func (s suite) foldersComeBack(t *testing.T) {
	command := script(`pwd; cat - given; rm given; mkdir made; echo new >made/file; echo artifact >"$OUT/result"`)
	command.Workspace, command.Out = privateFolder(t), privateFolder(t)
	os.WriteFile(filepath.Join(command.Workspace, "given"), []byte("old\n"), 0o600)
	s.try(t, trial{Command: command}).ends(t, 0, "/workspace\nold\n")
	wanted := map[string]string{
		command.Workspace + "/given":     "",
		command.Workspace + "/made/file": "new\n",
		command.Out + "/result":          "artifact\n",
	}
	for path, want := range wanted {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
		}
	}
}

func (s suite) secretsArrive(t *testing.T) {
	canary := state.NewID()
	value := " " + canary + " $(id) '\"\\ é\u0081\n\nB 1\n"
	command := script(`printf '[%s]' "$A" "${B-unset}" "${EMPTY-unset}"; sleep 1`)
	command.Secrets = []lane.Secret{{Name: "A", Value: value}, {Name: "EMPTY"}}
	s.try(t, trial{Command: command, onOutput: func(func()) {
		argvs, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range argvs {
			if argv, _ := os.ReadFile(path); bytes.Contains(argv, []byte(canary)) {
				t.Errorf("the secret is in %s", path)
			}
		}
	}}).ends(t, 0, "["+value+"][unset][]")
}

// detachedChild leaves its session and ignores what it can. It adds to a file for 30 seconds.
const detachedChild = `(setsid sh -c 'trap "" HUP INT TERM
for i in $(seq 300); do echo >>pulse; sleep 0.1; done' >/dev/null 2>&1 &)
until [ -s pulse ]; do sleep 0.1; done; echo started; `

// tryTree runs the script after starting such a child, which must not outlive the call.
func (s suite) tryTree(t *testing.T, then string, r trial) trial {
	t.Helper()
	r.Argv, r.Workspace = script(detachedChild+then).Argv, privateFolder(t)
	r = s.try(t, r)
	before, _ := os.ReadFile(r.Workspace + "/pulse")
	time.Sleep(300 * time.Millisecond)
	if after, _ := os.ReadFile(r.Workspace + "/pulse"); len(after) != len(before) {
		t.Error("a detached child is still running")
	}
	return r
}

func (s suite) timeoutEndsTree(t *testing.T) {
	s.tryTree(t, "sleep 30", trial{Command: lane.Command{Timeout: time.Second}}).reaches(t, lane.CauseTime)
}

func (s suite) cancelEndsTree(t *testing.T) {
	r := s.tryTree(t, "sleep 30; echo survived", trial{onOutput: func(cancel func()) { cancel() }})
	if !errors.Is(r.err, context.Canceled) || r.stdout != "started\n" {
		t.Errorf("got %+v, error %v, stdout %q", r.Exit, r.err, r.stdout)
	}
}

func (s suite) refusals(t *testing.T) {
	for name, command := range map[string]lane.Command{
		"past the lifetime":       {Argv: []string{"echo"}, Timeout: 25 * time.Hour},
		"a NUL in a secret":       {Argv: []string{"echo"}, Secrets: []lane.Secret{{Name: "A", Value: "a\x00b"}}},
		"a host it can't hold to": {Argv: []string{"echo"}, AllowHosts: []string{"example.test:22"}},
	} {
		if r := s.try(t, trial{Command: command}); !fault.Is(r.err, report.PolicyDenied) || r.stdout != "" {
			t.Errorf("%s: got %+v, error %v", name, r.Exit, r.err)
		}
	}
}
