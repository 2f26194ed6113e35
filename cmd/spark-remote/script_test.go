//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) {
	t.Parallel()
	programs := t.TempDir()
	if err := os.Symlink(clitest.Binary(t), filepath.Join(programs, "spark-remote")); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", programs+":"+env.Getenv("PATH"))
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("E2B_API_URL", "http://127.0.0.1:1")
		return nil
	}})
}
