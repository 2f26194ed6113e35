//go:build linux

// Package ssh tests the program against real SSH servers: targets, pins, keys and routes.
package ssh

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
