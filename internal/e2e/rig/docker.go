//go:build linux

package rig

import (
	"os"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
)

// OnDocker is a user whose target "box" is on the daemon.
func OnDocker(t testing.TB, daemon *dockertest.Daemon, runtime string, account *syscall.Credential) *clitest.User {
	t.Helper()
	u := clitest.New(t)
	if u.Env, u.Account = append(u.Env, "DOCKER_HOST="+daemon.Host), account; account != nil {
		os.Chown(u.UserHome, int(account.Uid), int(account.Gid))
	}
	u.Run("add", "box", "--backend", "docker", "--set", "image="+dockertest.Image, "--set", "runtime="+runtime).Exits(0)
	return u
}
