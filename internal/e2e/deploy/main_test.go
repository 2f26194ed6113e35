//go:build linux

// Package deploy tests deploys and rollbacks through the program.
package deploy

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
