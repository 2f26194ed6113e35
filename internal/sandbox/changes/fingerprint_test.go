//go:build unix

package changes

import (
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A signed approval covers this hash, so it must never change.
func TestAFolderKeepsItsFingerprint(t *testing.T) {
	dir := testenv.Plant(t, map[string]string{"a/b": "1", "a.txt": "2", "empty": "", "\xff": "3", ".env": "4"})
	must(t, os.Chmod(dir+"/a.txt", 0o755))
	must(t, os.Symlink("a.txt", dir+"/link"))
	got, err := Fingerprint(t.Context(), dir, Selection{LeaveOut: isSecret, MaxBytes: 100})
	must(t, err)
	if got != "a3eec9156120549a0c51d373d38d167532dbf325799727c07f87c203ef6666c8" {
		t.Errorf("got %s", got)
	}
}
