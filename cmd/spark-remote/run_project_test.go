//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/shell"

	"github.com/spark-remote/spark-remote/internal/store/audit"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A project is a user with a folder of work, and a sandbox "box" that has a fresh doctor.
type project struct {
	*clitest.User
	t   testing.TB
	dir string
}

// newProject uses bubblewrap.
func newProject(t *testing.T, settings ...string) project {
	t.Helper()
	t.Parallel()
	return localProject(t, settings...)
}

func localProject(t testing.TB, settings ...string) project {
	t.Helper()
	testenv.Need(t, "bwrap", "bubblewrap")
	return projectOn(t, "local", nil, settings...)
}

func projectOn(t testing.TB, backend string, env []string, settings ...string) project {
	t.Helper()
	p := project{User: clitest.New(t), t: t}
	p.dir, p.Env = filepath.Join(p.UserHome, "work"), append(p.Env, env...)
	p.put("data.txt", "before\n")
	add := []string{"add", "box", "--backend", backend}
	for _, setting := range settings {
		add = append(add, "--set", setting)
	}
	p.Run(add...).Exits(0)
	p.Run("doctor", "box").Exits(0)
	return p
}

func (p project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// put writes a file, relative to the workspace.
func (p project) put(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o755))
	p.must(os.WriteFile(path, []byte(text), 0o644))
}

// files reads a folder's files and links.
func (p project) files(dir string) map[string]string {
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

// holds checks every file of the workspace but the script.
func (p project) holds(want map[string]string) {
	p.t.Helper()
	got := p.files(p.dir)
	delete(got, "job.sh")
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Errorf("the workspace (-want +got):\n%s", diff)
	}
}

func (p project) untouched() {
	p.t.Helper()
	p.holds(map[string]string{"data.txt": "before\n"})
}

// scripted gives the arguments that run a script of the workspace. The gate
// can't see into that, so what stops it is the layer under test.
func (p project) scripted(script string, flags ...string) []string {
	p.put("job.sh", script)
	return slices.Concat([]string{"run", "box", "--workspace", "work"}, flags, []string{"--", "sh", "job.sh"})
}

func (p project) script(script string, flags ...string) clitest.Reply {
	p.t.Helper()
	return p.Run(p.scripted(script, append(flags, "--json")...)...)
}

// pause is where a script waits for a pausedRun to be resumed.
const pause = "\n: >paused; while [ -e paused ]; do sleep 0.02; done\n"

type pausedRun struct {
	*clitest.Running
	id, marker string
}

func (p project) startPaused(script string, flags ...string) pausedRun {
	p.t.Helper()
	run := pausedRun{Running: p.Start(p.scripted(script, append(flags, "--json")...)...)}
	testenv.Eventually(p.t, "the script has paused", func() bool {
		found, _ := filepath.Glob(filepath.Join(p.Home, "state/runs/box/*/workspace/paused"))
		run.marker = strings.Join(found, "")
		return len(found) == 1
	})
	run.id = filepath.Base(filepath.Dir(filepath.Dir(run.marker)))
	return run
}

func (r pausedRun) resume() clitest.Reply {
	os.Remove(r.marker)
	return r.Reply()
}

func (p project) runFolders() []string {
	found, _ := filepath.Glob(filepath.Join(p.Home, "state/runs/*/*"))
	return found
}

func (p project) leftNothing() {
	p.t.Helper()
	leases, _ := filepath.Glob(filepath.Join(p.Home, "state/leases/*"))
	if left := append(leases, p.runFolders()...); len(left) > 0 {
		p.t.Errorf("left behind: %q", left)
	}
}

func (p project) audited(action string) []audit.Record {
	p.t.Helper()
	var records []audit.Record
	_, err := audit.Open(state.Home{Dir: p.Home}).Read(func(record audit.Record) {
		if record.Action == action {
			records = append(records, record)
		}
	})
	p.must(err)
	return records
}

// runPolicy writes the [run] table, from keys and their values.
func (p project) runPolicy(pairs ...any) {
	text := "version = 1\n[run]\n"
	for pair := range slices.Chunk(pairs, 2) {
		value, _ := json.Marshal(pair[1])
		text += pair[0].(string) + " = " + string(value) + "\n"
	}
	p.Write("policy.toml", text)
}

// follow gives a next command, as a shell would.
func (p project) follow(next string) clitest.Reply {
	p.t.Helper()
	words, err := shell.Fields(strings.TrimPrefix(next, "spark-remote "), func(name string) string { return map[string]string{"HOME": p.UserHome}[name] })
	p.must(err)
	return p.Run(words...)
}

// anyCommandLineHas looks at every process that this account can see.
func anyCommandLineHas(text string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(paths, func(path string) bool {
		words, _ := os.ReadFile(path)
		return bytes.Contains(words, []byte(text))
	})
}
