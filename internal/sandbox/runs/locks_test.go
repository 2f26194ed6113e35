package runs

import (
	"context"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

func TestACopyWaitsForAChangeThatOverlapsIt(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	unlock, err := LockToChange(t.Context(), home, "/src/app")
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	for workspace, waits := range map[string]bool{"/src/app": true, "/src": true, "/src/app/web": true, "/src/other": false} {
		patience := time.Minute
		if waits {
			patience = 30 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		done, err := LockToCopy(ctx, home, workspace)
		cancel()
		if err == nil {
			done()
		}
		if (err != nil) != waits {
			t.Errorf("%s: %v", workspace, err)
		}
	}
}
