//go:build unix

package marks

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMarked(t *testing.T, home state.Home, file string, want bool) {
	t.Helper()
	if got, err := NewReader(home).IsMarked(file); got != want || err != nil {
		t.Errorf("marked is %t (%v)", got, err)
	}
}

func wantNoRecord(t *testing.T, home state.Home, folder string) {
	t.Helper()
	must(t, Sweep(home))
	if _, err := os.Stat(recordPath(home, folder)); err == nil {
		t.Error("the record outlives its files")
	}
}

func TestAMarkLastsAsLongAsItsFile(t *testing.T) {
	home, folder := state.Home{Dir: t.TempDir()}, t.TempDir()
	file := folder + "/Build.sh"
	artifact := []report.Artifact{{Path: "Build.sh", Bytes: 6, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("theirs")))}}
	must(t, Add(home, folder, artifact))
	must(t, Sweep(home))
	wantMarked(t, home, file, true)
	must(t, os.WriteFile(file, []byte("theirs"), 0o644))
	must(t, Add(home, folder, artifact))
	wantMarked(t, home, file, true)
	if !birthTime(file).IsZero() {
		must(t, os.WriteFile(file, []byte("theirs, edited"), 0o644))
		wantMarked(t, home, file, true)
	}

	time.Sleep(20 * time.Millisecond) // The clock of a file system ticks slowly.
	must(t, os.Remove(file))
	must(t, os.WriteFile(file, []byte("my own"), 0o644))
	wantMarked(t, home, file, false)
	wantNoRecord(t, home, folder)
}

func TestAVersion1MarkHoldsUntilItsFileIsGone(t *testing.T) {
	home, folder := state.Home{Dir: t.TempDir()}, t.TempDir()
	must(t, os.MkdirAll(directory(home), 0o700))
	must(t, os.WriteFile(recordPath(home, folder), fmt.Appendf(nil, `{"version":1,"folder":%q,"entries":["bin/tool"]}`, folder), 0o600))
	must(t, os.Mkdir(folder+"/Bin", 0o755))
	must(t, os.WriteFile(folder+"/Bin/Tool", nil, 0o644))
	must(t, Sweep(home))
	wantMarked(t, home, folder+"/Bin/Tool", true)
	must(t, os.Remove(folder+"/Bin/Tool"))
	wantNoRecord(t, home, folder)
}
