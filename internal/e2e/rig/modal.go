//go:build linux

package rig

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A Cloud is a user with the Modal target "cloud", and a good token for the stand-in.
type Cloud struct {
	*clitest.User
	T       *testing.T
	Service *modaltest.Server
}

func NewCloud(t *testing.T, settings ...string) Cloud {
	t.Helper()
	modaltest.NeedSandboxes(t)
	t.Parallel()
	c := Cloud{clitest.New(t), t, modaltest.Start(t)}
	c.Env = append(c.Env, c.Service.Environ()...)
	c.Run("add", "cloud", "--backend", "modal").Exits(0)
	if len(settings) > 0 {
		c.Run(append([]string{"set", "cloud"}, settings...)...).Exits(0)
	}
	return c
}

func (c Cloud) WantSandboxes(ever, running int) {
	c.T.Helper()
	if made, left := len(c.Service.Sandboxes()), len(c.Service.Running()); made != ever || left != running {
		c.T.Errorf("%d sandboxes were made and %d run, want %d and %d", made, left, ever, running)
	}
}

func (c Cloud) Leases() int {
	entries, _ := filepath.Glob(filepath.Join(c.Home, "state", "leases", "*.json"))
	return len(entries)
}

// WantNowhereOnDisk looks through all of the user's files.
func (c Cloud) WantNowhereOnDisk(texts ...string) {
	c.T.Helper()
	filepath.WalkDir(c.UserHome, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		for _, text := range texts {
			if strings.Contains(string(data), text) {
				c.T.Errorf("%s holds %q", path, text)
			}
		}
		return nil
	})
}

// StalledAt starts a command, and returns once its call to the method hangs.
func (c Cloud) StalledAt(method string, acts bool, args ...string) *clitest.Running {
	c.T.Helper()
	var arrived atomic.Bool
	c.Service.Inject(method, modaltest.Fault{Acts: acts, Stall: true, Times: 1, Hook: func() { arrived.Store(true) }})
	running := c.Start(args...)
	testenv.Eventually(c.T, method+" is called", arrived.Load)
	return running
}

func (c Cloud) StoreSecret(name, value string) {
	c.T.Helper()
	c.Stdin = value + "\n"
	c.Run("secret", "set", name).Exits(0)
	c.Stdin = ""
}
