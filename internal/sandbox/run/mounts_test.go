package run

import (
	"context"
	"errors"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestAnInterruptEndsTheSearchOfAMount(t *testing.T) {
	dir := testenv.Plant(t, map[string]string{".env": ""})
	r := guardedRun{gate: new(gate.Gate), mounts: []mounts.Folder{{Named: dir, Real: dir}}}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if found, err := r.mountedSecrets(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %q, %v", found, err)
	}
}
