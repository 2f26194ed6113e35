//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/e2btest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
)

func TestAPipeInTheWorkspaceLosesNoResult(t *testing.T) {
	for _, c := range []struct {
		backend string
		project func(*testing.T) rig.Project
	}{
		{"local", func(t *testing.T) rig.Project { return rig.ProjectOn(t, "local", nil) }},
		{"modal", func(t *testing.T) rig.Project { return rig.ProjectOn(t, "modal", modaltest.Start(t).Environ()) }},
		{"e2b", func(t *testing.T) rig.Project { return rig.ProjectOn(t, "e2b", e2btest.Start(t).Environ()) }},
		{"vm", func(t *testing.T) rig.Project { return guestProject(t) }},
	} {
		t.Run(c.backend, func(t *testing.T) {
			modaltest.NeedSandboxes(t)
			p, out := c.project(t), t.TempDir()
			p.Script(`mkfifo pipe; echo new >made; echo 1 >"$OUT/result"`, "--out", out, "--json").Exits(0).Says("made")
			if text, _ := os.ReadFile(filepath.Join(out, "result")); string(text) != "1\n" {
				t.Errorf("the artifact holds %q", text)
			}
		})
	}
}
