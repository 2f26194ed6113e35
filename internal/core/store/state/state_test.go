package state

import (
	"os"
	"slices"
	"sync"
	"testing"
)

func TestStateIsPrivateAndIgnoresItself(t *testing.T) {
	home := Home{t.TempDir()}
	os.Mkdir(home.Path("state"), 0o755)
	if _, err := home.StateDir("receipts"); err != nil {
		t.Fatal(err)
	}
	info, _ := os.Stat(home.Path("state"))
	if ignore, _ := os.ReadFile(home.Path("state", ".gitignore")); info.Mode().Perm() != 0o700 || string(ignore) != "*\n" {
		t.Errorf("mode %v, .gitignore %q", info.Mode(), ignore)
	}
}

func TestWriteFileKeepsALinkAndAMode(t *testing.T) {
	home := Home{t.TempDir()}
	os.WriteFile(home.Path("real"), []byte("old"), 0o640)
	os.Symlink("real", home.Path("link"))
	if err := WriteFile(home.Path("link"), []byte("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(home.Path("real"))
	info, _ := os.Stat(home.Path("real"))
	if entries, _ := os.ReadDir(home.Dir); string(data) != "new" || info.Mode().Perm() != 0o640 || len(entries) != 2 {
		t.Errorf("got %q, mode %v, among %v", data, info.Mode(), entries)
	}
}

func TestEveryCallerGetsTheSameOwner(t *testing.T) {
	home, ids := Home{t.TempDir()}, make([]string, 10)
	var callers sync.WaitGroup
	for i := range ids {
		callers.Go(func() { ids[i], _ = home.Owner() })
	}
	callers.Wait()
	if ids = slices.Compact(ids); len(ids) != 1 || len(ids[0]) != 32 {
		t.Errorf("owners %q", ids)
	}
}

func TestALeaseIsDeadOnlyOnceNobodyHoldsIt(t *testing.T) {
	home, id := Home{t.TempDir()}, NewID()
	release, err := home.Acquire(Lease{ID: id, Target: "web"})
	if err != nil || !home.Live(id) || len(home.DeadLeases()) > 0 {
		t.Fatalf("a held lease: %v, dead %v", err, home.DeadLeases())
	}
	release(false)
	if dead := home.DeadLeases(); home.Live(id) || len(dead) != 1 || dead[0].Target != "web" {
		t.Fatalf("dead leases: %v", dead)
	}
	home.DropLease(id)
	if left, _ := os.ReadDir(home.Path("state", "leases")); home.Live(id) || len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}
