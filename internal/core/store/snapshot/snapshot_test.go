package snapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

func keep(t *testing.T, home state.Home, target, kernel string) bool {
	t.Helper()
	dropped, err := Keep(t.Context(), home, target, Snapshot{"package": {"libc": "2"}, "kernel": {"release": kernel}})
	if err != nil {
		t.Fatal(err)
	}
	return dropped
}

func countParts(home state.Home) int {
	found, _ := filepath.Glob(home.Path("state", "snapshots", "parts", "*.json"))
	return len(found)
}

func TestHostsThatAreAlikeShareTheirParts(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	keep(t, home, "a", "6.1")
	keep(t, home, "b", "6.1")
	keep(t, home, "c", "6.2")
	if countParts(home) != 3 {
		t.Errorf("there are %d parts", countParts(home))
	}
	Forget(home, "a")
	Forget(home, "c")
	Sweep(t.Context(), home)
	if seen, err := At(home, "b", time.Now()); seen["kernel"]["release"] != "6.1" || countParts(home) != 2 {
		t.Errorf("b has %v (%v), among %d parts", seen, err, countParts(home))
	}
}

func TestADamagedPartIsWrittenAgain(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	keep(t, home, "a", "6.1")
	os.WriteFile(partPath(home, state.Digest(Part{"libc": "2"})), []byte("{"), 0o600)
	keep(t, home, "a", "6.2")
	if seen, err := At(home, "a", time.Now()); seen["package"]["libc"] != "2" {
		t.Errorf("got %v (%v)", seen, err)
	}
}

func TestASnapshotIsAsOldAsItsFirstSighting(t *testing.T) {
	home, before := state.Home{Dir: t.TempDir()}, time.Now()
	keep(t, home, "a", "old")
	between := time.Now()
	keep(t, home, "a", "old")
	keep(t, home, "a", "new")
	for moment, want := range map[time.Time]string{before: "", between: "old", time.Now(): "new"} {
		if seen, err := At(home, "a", moment); seen["kernel"]["release"] != want || err != nil {
			t.Errorf("got %v (%v), want the kernel %q", seen, err, want)
		}
	}
	if kept, _ := indexOf(home, "a").Read(); len(kept.Entries) != 2 {
		t.Errorf("%d snapshots are kept", len(kept.Entries))
	}
}

func TestTheOldestSnapshotsGoWithTheirParts(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	for i := range Limit + 3 {
		if dropped := keep(t, home, "a", fmt.Sprint(i)); dropped != (i >= Limit) {
			t.Fatalf("snapshot %d dropped one: %t", i, dropped)
		}
	}
	if Sweep(t.Context(), home); countParts(home) != Limit+1 {
		t.Errorf("there are %d parts", countParts(home))
	}
}

func TestAPartThatCannotBeWrittenLeavesTheEarlierSnapshots(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	keep(t, home, "a", "old")
	// A folder in its place stops even root.
	blocked := Part{"release": "new"}
	path := partPath(home, state.Digest(blocked))
	if err := os.MkdirAll(path, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Keep(t.Context(), home, "a", Snapshot{"kernel": blocked}); err == nil {
		t.Error("it was kept")
	}
	if seen, err := At(home, "a", time.Now()); seen["kernel"]["release"] != "old" {
		t.Errorf("got %v, %v", seen, err)
	}
}
