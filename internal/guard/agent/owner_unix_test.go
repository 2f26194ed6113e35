//go:build unix

package agent

import (
	"os"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestUnderSudoTheSettingsStayTheUsers(t *testing.T) {
	testenv.NeedRoot(t, "gives files to another user")
	home := newUser(t)
	write(inHome(".claude.json"), "{}")
	os.Chown(inHome(".claude.json"), 65533, 65533)
	os.Chown(inHome(), 65534, 65534)
	claude().Install(home, setup, false)
	for name, owner := range map[string]uint32{".claude.json": 65533, ".claude": 65534, ".claude/settings.json": 65534} {
		if info, err := os.Stat(inHome(name)); err != nil || info.Sys().(*syscall.Stat_t).Uid != owner {
			t.Errorf("%s is not user %d's: %v", name, owner, err)
		}
	}
}
