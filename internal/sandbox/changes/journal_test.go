//go:build unix

package changes

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// Between them, these have every kind of entry turn into another.
var (
	treeBefore = layout{"same": "x", "edit": "old", "drop": "old", "f2d": "old", "d2l": "/", "d2l/f": "old", "l2f": "-> same", "odd\n name": "old"}
	treeAfter  = layout{"same": "x", "edit": "#!new", "f2d": "/", "f2d/f": "new", "d2l": "-> f2d", "l2f": "new", "odd\n name": "new"}
)

// atStep returns a step hook that calls do on the nth step only.
func atStep(n int, do func() error) func() error {
	var count atomic.Int64
	return func() error {
		if int(count.Add(1)) == n {
			return do()
		}
		return nil
	}
}

func TestFailureAtEveryStepIsAllOrNothing(t *testing.T) {
	for n := 1; ; n++ {
		copied, records, reached := prepare(t, treeBefore), t.TempDir(), false
		treeAfter.become(t, copied.Dir)
		step := atStep(n, func() error { reached = true; return syscall.ENOSPC })
		err := diffOf(t, copied).apply(t.Context(), testRules, &transaction{records: records, step: step})
		if err != nil {
			if !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("step %d: the cause is lost: %v", n, err)
			}
			wantTree(t, copied.Source, treeBefore)
			continue
		}
		if rolledBack, err := Recover(records); rolledBack || err != nil {
			t.Fatalf("step %d: recovery after success: %v, %v", n, rolledBack, err)
		}
		wantTree(t, copied.Source, treeAfter)
		if !reached {
			if n < 20 {
				t.Fatalf("only %d steps", n)
			}
			return
		}
	}
}

func TestSaveAtEveryStepIsNeverOverwritten(t *testing.T) {
	for n, reached := 1, true; reached; n++ {
		copied := prepare(t, treeBefore)
		treeAfter.become(t, copied.Dir)
		place := filepath.Join(copied.Source, "odd\n name")
		reached = false
		step := atStep(n, func() error { reached = true; return os.WriteFile(place, []byte("mine"), 0o644) })
		err := diffOf(t, copied).apply(t.Context(), testRules, &transaction{records: t.TempDir(), step: step})
		got := read(t, copied.Source)
		if (reached && got["odd\n name"] != "mine") || (err == nil) != (got["edit"] == "#!new") {
			t.Fatalf("step %d: %v left %q", n, err, got)
		}
	}
}

// TestVictim is the process that the tests below kill.
func TestVictim(t *testing.T) {
	job := strings.Split(os.Getenv("CHANGES_VICTIM"), "\n")
	if len(job) != 4 {
		return
	}
	n, _ := strconv.Atoi(job[1])
	dying := &transaction{records: job[3], step: atStep(n, func() error {
		syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	})}
	if job[0] == "recover" {
		_, err := dying.recover()
		must(t, err)
		return
	}
	copied, err := Prepare(t.Context(), job[2], filepath.Join(job[3], "copy"), Selection{LeaveOut: isSecret, MaxBytes: 1 << 40})
	must(t, err)
	treeAfter.become(t, copied.Dir)
	must(t, diffOf(t, copied).apply(t.Context(), testRules, dying))
}

func killedAt(t *testing.T, job string, n int, workspace, records string) bool {
	t.Helper()
	victim := exec.Command(os.Args[0], "-test.run=^TestVictim$")
	victim.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", fmt.Sprintf("CHANGES_VICTIM=%s\n%d\n%s\n%s", job, n, workspace, records))
	out, err := victim.CombinedOutput()
	if err != nil && victim.ProcessState.ExitCode() != -1 {
		t.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

func TestKillAtEveryStepIsAllOrNothing(t *testing.T) {
	rollbacks := 0
	for n, killed := 1, true; killed; n++ {
		workspace, records := t.TempDir(), t.TempDir()
		treeBefore.write(t, workspace)
		killed = killedAt(t, "apply", n, workspace, records)
		if got := read(t, workspace)["edit"]; got != "old" && got != "#!new" {
			t.Fatalf("step %d: a modified file is neither old nor new", n)
		}
		rolledBack, err := Recover(records)
		must(t, err)
		if rolledBack {
			rollbacks++
		}
		if rolledBack || rollbacks == 0 {
			wantTree(t, workspace, treeBefore)
		} else {
			wantTree(t, workspace, treeAfter)
		}
	}
	if rollbacks < 10 {
		t.Errorf("only %d kills fell among the renames", rollbacks)
	}
}

// halfDone kills an apply just after the file "edit" has landed.
func halfDone(t *testing.T, from int) (workspace, records string, step int) {
	for step = from; ; step++ {
		workspace, records = t.TempDir(), t.TempDir()
		treeBefore.write(t, workspace)
		if !killedAt(t, "apply", step, workspace, records) {
			t.Fatal("the apply ended first")
		}
		if read(t, workspace)["edit"] == "#!new" {
			return workspace, records, step
		}
	}
}

func TestKillAtEveryStepOfRecovery(t *testing.T) {
	step := 15
	for n, killed := 1, true; killed; n++ {
		var workspace, records string
		workspace, records, step = halfDone(t, step)
		killed = killedAt(t, "recover", n, workspace, records)
		_, err := Recover(records)
		must(t, err)
		wantTree(t, workspace, treeBefore)
	}
}

func TestRecoveryKeepsAnEditMadeAfterTheCrash(t *testing.T) {
	workspace, records, _ := halfDone(t, 15)
	layout{"edit": "#!mine"}.write(t, workspace)
	_, err := Recover(records)
	if _, ok := errors.AsType[*Unfinished](err); !ok {
		t.Fatalf("got %v", err)
	}
	_, earlier, _ := strings.Cut(err.Error(), `"edit" is in `)
	if _, err := Recover(records); err != nil {
		t.Errorf("reported twice: %v", err)
	}
	if got := read(t, workspace); got["edit"] != "#!mine" || got[earlier] != "old" || got["d2l/f"] != "old" {
		t.Errorf("%v left %q", err, got)
	}
}

func TestAMovedWorkspaceKeepsItsJournal(t *testing.T) {
	workspace, records, _ := halfDone(t, 15)
	must(t, os.Rename(workspace, workspace+"-aside"))
	for range 2 { // missing, and then an empty mount point
		if _, err := Recover(records); err == nil || !strings.Contains(err.Error(), "Put it back") {
			t.Fatalf("got %v", err)
		}
		must(t, os.MkdirAll(workspace, 0o755))
	}
	must(t, syscall.Rename(workspace+"-aside", workspace))
	_, err := Recover(records)
	must(t, err)
	wantTree(t, workspace, treeBefore)
}

func TestNewerJournalIsLeftAlone(t *testing.T) {
	workspace, records, _ := halfDone(t, 15)
	before := read(t, workspace)
	layout{"journal-0.json": `{"version": 3}`}.write(t, records)
	if _, err := Recover(records); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
	wantTree(t, workspace, before)
}

func TestFullDiskLandsNothing(t *testing.T) {
	small := os.Getenv("CHANGES_SMALL_DISK")
	if small == "" {
		small = t.TempDir()
		inner := exec.Command(testenv.Need(t, "bwrap", "bubblewrap"), "--dev-bind", "/", "/", "--size", "262144", "--tmpfs", small,
			"--setenv", "CHANGES_SMALL_DISK", small, os.Args[0], "-test.run=^TestFullDiskLandsNothing$")
		if out, err := inner.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	treeBefore.write(t, small)
	copied, err := Prepare(t.Context(), small, filepath.Join(t.TempDir(), "copy"), Selection{LeaveOut: isSecret, MaxBytes: 1 << 40})
	must(t, err)
	treeAfter.become(t, copied.Dir)
	layout{"large": strings.Repeat("x", 1<<20)}.write(t, copied.Dir)
	if err := diffOf(t, copied).Apply(t.Context(), testRules, t.TempDir()); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	wantTree(t, small, treeBefore)
}

func randomTree(random *rand.Rand, files layout, prefix string) layout {
	for _, name := range []string{"a", "a b", "-rf", "é\t*\\", "a.b"} {
		switch name = prefix + name; random.IntN(6 + 2*strings.Count(prefix, "/")) {
		case 0:
			files[name] = "/"
			if len(prefix) < 8 {
				randomTree(random, files, name+"/")
			}
		case 1:
			files[name] = "-> nowhere" + strconv.Itoa(random.IntN(2))
		case 2, 3:
			files[name] = []string{"", "one", "two", "#!one"}[random.IntN(4)]
		}
	}
	return files
}

func TestAnyTreeBecomesAnyOtherOrStays(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 3))
	for range 40 {
		before, after := randomTree(random, layout{}, ""), randomTree(random, layout{}, "")
		copied := prepare(t, before)
		after.become(t, copied.Dir)
		diff, records := diffOf(t, copied), t.TempDir()
		if unchanged := len(diff.List()) == 0; unchanged != maps.Equal(before, after) {
			t.Fatalf("%q to %q lists %v", before, after, diff.List())
		}
		failing := &transaction{records: records, step: atStep(1+random.IntN(25), func() error { return syscall.EIO })}
		if diff.apply(t.Context(), testRules, failing) != nil {
			wantTree(t, copied.Source, before)
			must(t, diff.Apply(t.Context(), testRules, records))
		}
		_, err := Recover(records)
		must(t, err)
		wantTree(t, copied.Source, after)
	}
}
