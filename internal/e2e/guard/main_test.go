//go:build linux

// Package guard tests the gate and its hooks through the program, and inside real coding agents.
package guard

import (
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) {
	if path := os.Getenv("OTHER_SERVER"); path != "" {
		serveAsOtherServer(path)
		return
	}
	clitest.Main(m)
}
