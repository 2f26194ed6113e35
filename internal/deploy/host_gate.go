package deploy

import (
	"cmp"
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

// askingTime is what one round of declared checks may take. A host waits two minutes for our word.
func (a *hostSwitch) askingTime() time.Duration {
	return min(cmp.Or(a.selection.Timeout, engine.DefaultTimeout), 100*time.Second)
}

// judgeRelease gives the declared checks the health timeout to pass again. It returns the word for the script.
func (a *hostSwitch) judgeRelease(ctx context.Context, script lane.Dialogue) string {
	a.job.Progress("asking the declared checks")
	deadline := time.Now().Add(a.plan.release().settings.patience())
	for {
		a.askGate(ctx)
		if a.gateErr == nil && len(a.broken) == 0 {
			return "keep"
		}
		if a.gateErr != nil || time.Now().After(deadline) || !provider.Sleep(ctx, 500*time.Millisecond) {
			return "undo"
		}
		script.Say("wait")
	}
}

func (a *hostSwitch) askGate(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, a.askingTime())
	defer cancel()
	a.broken, a.gateErr = a.gate.Broken(ctx)
}

// warnOfBrokenChecks passes on how a rollback ended.
func (a *hostSwitch) warnOfBrokenChecks(ctx context.Context, err error) error {
	if err != nil || a.gate.IsEmpty() {
		return err
	}
	a.askGate(ctx)
	for _, broken := range a.broken {
		broken.Status, broken.Summary = report.Warn, "since the rollback: "+broken.Summary
		a.job.AddChecks(broken)
	}
	return nil
}
