//go:build linux

// Package page tests the fleet's page in headless Chromium, as watch serves it and as a report saves it.
package page

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
