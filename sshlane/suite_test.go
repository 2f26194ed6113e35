package sshlane_test

import (
	"fmt"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/sshlane"
	"github.com/spark-remote/spark-remote/targets"
)

func TestLaneSuiteOnOpenSSH(t *testing.T) {
	lab := sshtest.New(t)
	runSuite(t, lab.Anyone(), lab.Key, lab.OpenSSH(sshtest.Options{}))
}

func TestLaneSuiteOnDropbear(t *testing.T) {
	lab := sshtest.New(t)
	runSuite(t, lab.Add(sshtest.Account{}), lab.Key, lab.Dropbear())
}

func runSuite(t *testing.T, account string, key sshtest.Key, server *sshtest.Server) {
	target, err := targets.Parse("box.toml", fmt.Appendf(nil, "version = 1\nhost = '127.0.0.1'\nport = %d\nuser = %q\nidentity_file = %q\n", server.Port, account, key))
	if err != nil {
		t.Fatal(err)
	}
	env := lanetest.Env()
	env.KnownHosts = func() (*knownhosts.File, error) {
		return knownhosts.Parse("known_hosts", fmt.Appendf(nil, "[127.0.0.1]:%d %s\n", server.Port, server.Keys[0].Public()))
	}
	lanetest.Run(t, sshlane.New(), env, target)
}
