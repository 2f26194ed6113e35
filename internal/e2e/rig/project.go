//go:build linux

package rig

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/shell"

	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A Project is a user with a folder of work, and a sandbox "box" that has a fresh doctor.
type Project struct {
	*clitest.User
	T   testing.TB
	Dir string
}

// NewProject uses bubblewrap.
func NewProject(t *testing.T, settings ...string) Project {
	t.Helper()
	t.Parallel()
	return LocalProject(t, settings...)
}

func LocalProject(t testing.TB, settings ...string) Project {
	t.Helper()
	testenv.Need(t, "bwrap", "bubblewrap")
	return ProjectOn(t, "local", nil, settings...)
}

func ProjectOn(t testing.TB, backend string, env []string, settings ...string) Project {
	t.Helper()
	p := Project{User: clitest.New(t), T: t}
	p.Dir, p.Env = filepath.Join(p.UserHome, "work"), append(p.Env, env...)
	p.Put("data.txt", "before\n")
	add := []string{"add", "box", "--backend", backend}
	for _, setting := range settings {
		add = append(add, "--set", setting)
	}
	p.Run(add...).Exits(0)
	p.Run("doctor", "box").Exits(0)
	return p
}

func (p Project) Must(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatal(err)
	}
}

// Put writes a file, relative to the workspace.
func (p Project) Put(name, text string) {
	p.T.Helper()
	path := filepath.Join(p.Dir, name)
	p.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	p.Must(os.WriteFile(path, []byte(text), 0o644))
}

// Files reads a folder's files and links.
func (p Project) Files(dir string) map[string]string {
	found := map[string]string{}
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(dir, path); err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			found[name] = string(data)
		} else if target, err := os.Readlink(path); err == nil {
			found[name] = "-> " + target
		}
		return nil
	})
	return found
}

// Holds checks every file of the workspace but the script.
func (p Project) Holds(want map[string]string) {
	p.T.Helper()
	got := p.Files(p.Dir)
	delete(got, "job.sh")
	if diff := cmp.Diff(want, got); diff != "" {
		p.T.Errorf("the workspace (-want +got):\n%s", diff)
	}
}

func (p Project) Untouched() {
	p.T.Helper()
	p.Holds(map[string]string{"data.txt": "before\n"})
}

// Scripted gives the arguments that run a script of the workspace. The gate
// can't see into that, so what stops it is the layer under test.
func (p Project) Scripted(script string, flags ...string) []string {
	p.Put("job.sh", script)
	return slices.Concat([]string{"run", "box", "--workspace", "work"}, flags, []string{"--", "sh", "job.sh"})
}

func (p Project) Script(script string, flags ...string) clitest.Reply {
	p.T.Helper()
	return p.Run(p.Scripted(script, append(flags, "--json")...)...)
}

type PausedRun struct {
	*clitest.Running
	ID, Marker string
}

func (p Project) StartPaused(script string, flags ...string) PausedRun {
	p.T.Helper()
	run := PausedRun{Running: p.Start(p.Scripted(script, append(flags, "--json")...)...)}
	testenv.Eventually(p.T, "the script has paused", func() bool {
		found, _ := filepath.Glob(filepath.Join(p.Home, "state/runs/box/*/workspace/paused"))
		run.Marker = strings.Join(found, "")
		return len(found) == 1
	})
	run.ID = filepath.Base(filepath.Dir(filepath.Dir(run.Marker)))
	return run
}

func (r PausedRun) Resume() clitest.Reply {
	os.Remove(r.Marker)
	return r.Reply()
}

func (p Project) RunFolders() []string {
	found, _ := filepath.Glob(filepath.Join(p.Home, "state/runs/*/*"))
	return found
}

func (p Project) LeftNothing() {
	p.T.Helper()
	leases, _ := filepath.Glob(filepath.Join(p.Home, "state/leases/*"))
	if left := append(leases, p.RunFolders()...); len(left) > 0 {
		p.T.Errorf("left behind: %q", left)
	}
}

func (p Project) Audited(action string) []audit.Record {
	p.T.Helper()
	var records []audit.Record
	_, err := audit.Open(state.Home{Dir: p.Home}).Read(func(record audit.Record) {
		if record.Action == action {
			records = append(records, record)
		}
	})
	p.Must(err)
	return records
}

// RunPolicy writes the [run] table, from keys and their values.
func (p Project) RunPolicy(pairs ...any) {
	text := "version = 1\n[run]\n"
	for pair := range slices.Chunk(pairs, 2) {
		value, _ := json.Marshal(pair[1])
		text += pair[0].(string) + " = " + string(value) + "\n"
	}
	p.Write("policy.toml", text)
}

// Follow gives a next command, as a shell would.
func (p Project) Follow(next string) clitest.Reply {
	p.T.Helper()
	words, err := shell.Fields(strings.TrimPrefix(next, "spark-remote "), func(name string) string {
		return map[string]string{"HOME": p.UserHome}[name]
	})
	p.Must(err)
	return p.Run(words...)
}

// Keep starts a keyring with the secrets, given as names and values.
func (p *Project) Keep(secrets map[string]string) {
	p.Env = append(p.Env, secrettest.Start(p.T).Env()...)
	for name, value := range secrets {
		p.Stdin = value
		p.Run("secret", "set", name).Exits(0)
	}
	p.Stdin = ""
}
