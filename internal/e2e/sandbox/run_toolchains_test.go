//go:build linux

package sandbox

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func outputOf(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		t.Fatal(program, args, err)
	}
	return strings.TrimSpace(string(out))
}

func TestGoPythonAndNodeProjectsRunTheirTests(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	testenv.Need(t, python, "python3-venv")
	node := testenv.Need(t, "node", "nodejs")
	for _, backend := range []string{"local", "docker"} {
		t.Run(backend, func(t *testing.T) {
			var env []string
			settings := []string{"manifest.persistence=named-target", "mounts=" + outputOf(t, "go", "env", "GOROOT")}
			if backend == "docker" {
				daemon := dockertest.Start(t)
				daemon.ImportPrograms("toolchains:test", node, python, outputOf(t, python, "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"))
				env = []string{"DOCKER_HOST=" + daemon.Host}
				settings = append(settings, "image=toolchains:test")
			} else {
				testenv.Need(t, "bwrap", "bubblewrap")
			}
			p := rig.ProjectOn(t, backend, env, settings...)
			run := func(command ...string) []string {
				return append([]string{"run", "box", "--workspace", "work", "--cache", "--"}, command...)
			}

			p.Put("go.mod", "module shop\n")
			p.Put("main.go", "package main\n\nfunc main() { println(\"go ran\") }\n")
			p.Run(run("go", "run", ".")...).Exits(0).Says("go ran")

			outputOf(t, python, "-m", "venv", "--without-pip", p.Dir+"/.venv")
			packages, _ := filepath.Glob(p.Dir + "/.venv/lib/*/site-packages")
			p.Put(strings.TrimPrefix(packages[0], p.Dir)+"/dependency.py", "PRICE = 2\n")
			p.Put("test_shop.py", "import unittest, dependency\nclass Shop(unittest.TestCase):\n def test(self): self.assertEqual(dependency.PRICE, 2)\n")
			p.Run(run(".venv/bin/python", "-m", "unittest")...).Exits(0).Says("Ran 1 test")

			p.Put("node_modules/dependency/index.js", "exports.price = 2\n")
			p.Put("shop.test.js", "require('node:test')('price', () => require('assert').equal(require('dependency').price, 2))\n")
			p.Run(run("node", "--test", "shop.test.js")...).Exits(0).Says("pass 1")
		})
	}
}
