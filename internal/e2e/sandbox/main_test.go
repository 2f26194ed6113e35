//go:build linux

// Package sandbox tests guarded runs on each sandbox through the program.
package sandbox

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
