//go:build linux

// Package bench times the program beside its peers.
package bench

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
