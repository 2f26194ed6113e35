//go:build linux

package main

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunOnTheModalStandIn(t *testing.T) {
	t.Parallel()
	modaltest.NeedSandboxes(t)
	service := modaltest.Start(t)
	p := projectOn(t, "modal", service.Environ())
	p.script("sleep 60", "--timeout", "1s").Fails(124, report.CommandTimeout)
	changesLand(p)
	artifactsComeBack(p)
	created := len(service.Sandboxes())
	p.Run("set", "box", "manifest.privilege=non-root").Exits(0)
	p.script("").Says("can't enforce").Fails(126, report.PolicyDenied)
	if len(service.Running()) > 0 || len(service.Sandboxes()) != created {
		t.Errorf("%d sandboxes run, of %d", len(service.Running()), len(service.Sandboxes()))
	}
}
