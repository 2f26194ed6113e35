//go:build linux

// Package check tests doctor, smoke, declared checks and monitoring through the program.
package check

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
