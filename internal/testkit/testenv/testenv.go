// Package testenv says what a test needs of its machine. Where that is missing
// the test skips and says what to install; in CI it fails instead.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Need returns the path of a program, which the Debian package provides.
func Need(t testing.TB, program, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{program, filepath.Join("/usr/sbin", program), filepath.Join("/sbin", program)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Skip(t, "needs "+program+": apt-get install "+debianPackage)
	return ""
}

// NeedRoot is for tests that make accounts, mounts or a daemon of their own.
func NeedRoot(t testing.TB, why string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "needs root, "+why)
	}
}

// Skip gives up on a test that this machine can't run.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal("a skip fails in CI: " + reason)
	}
	t.Skip(reason)
}

// Eventually waits for a condition, with time to spare for a loaded machine.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
