//go:build linux && live

package sandbox

import (
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

// These use the caller's own accounts and machine. No other test may reach them.

// callersVariables undoes the closed ports that a test's user starts with.
func callersVariables(prefix string, closed ...string) []string {
	var env []string
	for _, name := range closed {
		env = append(env, name+"=")
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		if strings.HasPrefix(name, prefix) || strings.HasPrefix(name, "SSL_CERT_") || strings.HasSuffix(name, "_PROXY") {
			env = append(env, variable)
		}
	}
	return env
}

func sandboxStory(p rig.Project) {
	p.T.Cleanup(func() { p.T.Log(p.Run("cleanup", "box")) })
	p.T.Log(p.Run("smoke", "box").Exits(0))
	p.Script("echo after >data.txt", "--apply").Exits(0)
	p.Holds(map[string]string{"data.txt": "after\n"})
}

// TestE2BLive bills two short-lived sandboxes.
func TestE2BLive(t *testing.T) {
	sandboxStory(rig.ProjectOn(t, "e2b", callersVariables("E2B_", "E2B_API_URL", "E2B_SANDBOX_URL")))
}

// TestRailwayLive only reads, unless RAILWAY_LIVE_DEPLOY names a folder to deploy to the service.
func TestRailwayLive(t *testing.T) {
	u := clitest.New(t)
	u.Env = append(u.Env, callersVariables("RAILWAY_", "RAILWAY_GRAPHQL_ENDPOINT")...)
	u.Run("add", "site", "--backend", "railway", "--tag", "live", "--set", "manifest.inbound=public",
		"--set", "environment="+os.Getenv("RAILWAY_ENVIRONMENT_ID"), "--set", "service="+os.Getenv("RAILWAY_SERVICE")).Exits(0)
	u.Write("apps/app.toml", "version = 1\n")
	t.Log(u.Run("doctor", "site").Exits(0))
	t.Log(u.Run("releases", "app", "site").Exits(0))
	if folder := os.Getenv("RAILWAY_LIVE_DEPLOY"); folder != "" {
		u.Write("policy.toml", "version = 1\n[deploy]\npreapproved = ['app:live']\n")
		t.Log(u.Run("deploy", "app", "site", "--from", folder, "--apply").Exits(0))
		t.Log(u.Run("rollback", "app", "site", "--apply").Exits(0))
	}
}

func TestKVMLive(t *testing.T) { sandboxStory(rig.ProjectOn(t, "vm", nil)) }

// TestFirecrackerLive boots VM_KERNEL, or else the newest kernel under /boot.
func TestFirecrackerLive(t *testing.T) {
	settings := []string{"monitor=firecracker"}
	if kernel := os.Getenv("VM_KERNEL"); kernel != "" {
		settings = append(settings, "kernel="+kernel)
	}
	sandboxStory(rig.ProjectOn(t, "vm", nil, settings...))
}
