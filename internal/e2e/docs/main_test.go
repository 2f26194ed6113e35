//go:build linux

// Package docs tests that the manual, the schemas and the stored formats are true of the program.
package docs

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
