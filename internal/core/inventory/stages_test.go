package inventory

import (
	"fmt"
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

func TestOneFailedWriteUndoesItsStageAndStartsNoOther(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	var rewrites []Rewrite
	for i := range 2 * filesAtOnce {
		rewrites = append(rewrites, Rewrite{path: home.Path("targets", fmt.Sprint(i, ".toml")), after: []byte("new")})
	}
	// No file can replace a folder.
	if err := os.MkdirAll(rewrites[3].path, 0o700); err != nil {
		t.Fatal(err)
	}
	// An undone removal would bring back other contents.
	kept := Rewrite{path: home.Path("targets", "kept.toml"), before: []byte("restored")}
	if err := kept.put([]byte("untouched")); err != nil {
		t.Fatal(err)
	}
	plan := func(*Snapshot) ([]Rewrite, error) { return append(rewrites, kept), nil }
	if err := New(Options{Home: home}).Reconfigure("import", "", []string{"kept"}, plan); err == nil {
		t.Fatal("the change passed")
	}
	if left, _ := os.ReadDir(home.Path("targets")); len(left) != 2 {
		t.Errorf("these files are left: %v", left)
	}
	if text, _ := os.ReadFile(kept.path); string(text) != "untouched" {
		t.Errorf("the removal began, and left %q", text)
	}
}
