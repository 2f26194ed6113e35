//go:build unix

// Package clitest runs the real spark-remote binary as a user would, in a
// throwaway home with a bare environment.
package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

var buildDir string

// Main is the TestMain of a package that uses Binary.
func Main(m *testing.M) {
	status := m.Run()
	os.RemoveAll(buildDir)
	os.Exit(status)
}

var build = sync.OnceValues(func() (path string, err error) {
	if buildDir, err = os.MkdirTemp("", "clitest-"); err != nil {
		return "", err
	}
	os.Chmod(buildDir, 0o755)
	path = filepath.Join(buildDir, "spark-remote")
	command := exec.Command("go", "build", "-o", path, "github.com/spark-remote/spark-remote/cmd/spark-remote")
	command.Env = append(os.Environ(), "CGO_ENABLED=0") // as released
	if out, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})

// Binary builds the program once, and returns a path that any account can run.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// A User has a home folder of their own, and no terminal.
type User struct {
	t        testing.TB
	UserHome string   // $HOME, and the working directory
	Home     string   // $SPARK_REMOTE_HOME, which does not exist yet
	Env      []string // later entries win
	Stdin    string
	// Account, if set, is who the program runs as.
	Account *syscall.Credential
}

// New points each cloud lane at a closed port, so that no test reaches a service by accident.
func New(t testing.TB) *User {
	t.Helper()
	dir, err := os.MkdirTemp("", "user-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	u := &User{t: t, UserHome: dir, Home: filepath.Join(dir, "home")}
	u.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "SPARK_REMOTE_HOME=" + u.Home}
	u.Env = append(u.Env, "EDITOR=false") // A real editor would wait for ever.
	for _, address := range []string{"MODAL_SERVER_URL", "E2B_API_URL", "E2B_SANDBOX_URL", "RAILWAY_GRAPHQL_ENDPOINT"} {
		u.Env = append(u.Env, address+"=http://127.0.0.1:1")
	}
	return u
}

// Write makes or replaces a file below the spark-remote home.
func (u *User) Write(name, text string) {
	u.t.Helper()
	path := filepath.Join(u.Home, name)
	os.MkdirAll(filepath.Dir(path), 0o755)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		u.t.Fatal(err)
	}
}

// Read returns a file below the spark-remote home, or nothing if there is none.
func (u *User) Read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.Home, name))
	return string(data)
}

// Command prepares a run, for a test that needs its pipes or signals.
func (u *User) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	u.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, Binary(u.t), args...)
	command.Env, command.Dir = u.Env, u.UserHome
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: u.Account}
	return command
}

// A Running is a run that has been started.
type Running struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

// Start begins a run.
func (u *User) Start(args ...string) *Running {
	u.t.Helper()
	r := &Running{Cmd: u.Command(args...), t: u.t}
	r.Stdin, r.Stdout, r.Stderr = strings.NewReader(u.Stdin), &r.stdout, &r.stderr
	if err := r.Cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	return r
}

// Reply waits for the run's end.
func (r *Running) Reply() Reply {
	r.Wait()
	return Reply{
		t: r.t, Args: r.Args[1:], Status: r.ProcessState.ExitCode(),
		Stdout: r.stdout.String(), Stderr: r.stderr.String(),
	}
}

// PeakMemory watches a run to its end, and returns the most bytes that it had
// resident. Call it before Reply. The rusage figure would count the test's own.
func (r *Running) PeakMemory() (peak int64) {
	if runtime.GOOS != "linux" {
		testenv.Skip(r.t, "needs Linux's /proc")
	}
	for ; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Process.Pid))
		_, figure, running := strings.Cut(string(status), "VmHWM:")
		if !running {
			return peak << 10
		}
		fmt.Sscan(figure, &peak)
	}
}

// Run runs the program to its end.
func (u *User) Run(args ...string) Reply {
	u.t.Helper()
	return u.Start(args...).Reply()
}

// A Reply is what a run printed, and its exit status.
type Reply struct {
	t              testing.TB
	Args           []string
	Status         int
	Stdout, Stderr string
}

func (r Reply) String() string {
	return fmt.Sprintf("spark-remote %q: exit %d\n%.6000s%.2000s", r.Args, r.Status, r.Stdout, r.Stderr)
}

// Exits stops the test unless the run had this status.
func (r Reply) Exits(status int) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want exit %d from %v", status, r)
	}
	return r
}

// Says fails the test unless each text is on one of the streams.
func (r Reply) Says(texts ...string) Reply {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Errorf("want %q from %v", text, r)
		}
	}
	return r
}

// Omits fails the test if any text is on one of the streams.
func (r Reply) Omits(texts ...string) Reply {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Errorf("want no %q from %v", text, r)
		}
	}
	return r
}

// Report reads stdout, which must be one JSON object.
func (r Reply) Report() report.Report {
	r.t.Helper()
	var document report.Report
	err := json.Unmarshal([]byte(r.Stdout), &document)
	if err != nil || document.Schema != report.Schema || document.Results == nil {
		r.t.Fatalf("no report (%v) from %v", err, r)
	}
	if err := Validate(document.Command, r.Stdout); err != nil {
		r.t.Errorf("%v: against its schema: %v", r, err)
	}
	return document
}

// Result is the first result.
func (r Reply) Result() report.Result {
	r.t.Helper()
	results := r.Report().Results
	if len(results) == 0 {
		r.t.Fatalf("no result from %v", r)
	}
	return results[0]
}

// Check finds a check of the first result.
func (r Reply) Check(id string) report.Check {
	r.t.Helper()
	for _, check := range r.Result().Checks {
		if check.ID == id {
			return check
		}
	}
	r.t.Fatalf("no check %s from %v", id, r)
	return report.Check{}
}

// Fails stops the test unless the run had this status and code, and a next command.
func (r Reply) Fails(status int, code report.Code) *report.Error {
	r.t.Helper()
	err := r.Exits(status).Report().Error
	if err == nil {
		err = r.Result().Error
	}
	if err == nil || err.Code != code || err.Next.Command == "" {
		r.t.Fatalf("want %s and a next command from %v", code, r)
	}
	return err
}
