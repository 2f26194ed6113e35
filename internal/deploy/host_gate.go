package deploy

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

// withGates runs work with a second login to each host that has declared checks. A deploy asks those
// while its script runs, and a server may allow a login only one session at a time.
func (r *rollout) withGates(ctx context.Context, e *engine.Engine, f *fleet, work func()) {
	selection := engine.Selection{Timeout: r.selection.Timeout}
	for _, s := range f.steps {
		if s.plan.onHost != nil && len(s.job.Target().Checks) > 0 {
			selection.Names = append(selection.Names, s.job.Name())
		}
	}
	if r.Rollback != nil || f.culprit != "" || len(selection.Names) == 0 {
		work()
		return
	}
	command := engine.Command{Name: r.name(), Mode: report.ReadOnly, Params: "checks app=" + r.App.Name}
	asked := e.PerformTogether(ctx, selection, command, func(ctx context.Context, askers []*engine.Job) {
		f.advance(ctx, len(askers), func(s *step) (done bool, err error) {
			at := slices.IndexFunc(askers, func(j *engine.Job) bool { return j.Name() == s.job.Name() })
			if at < 0 {
				return false, nil
			}
			if err = s.openGate(ctx, askers[at]); err != nil {
				askers[at].End(ctx, err)
			}
			return false, err
		})
		work()
		for _, asker := range askers {
			asker.End(ctx, nil)
		}
	})
	// A step is left only if the targets could not be read again.
	f.advance(ctx, 1, func(*step) (done bool, err error) { return true, asked.Error })
}

func (s *step) openGate(ctx context.Context, asker *engine.Job) error {
	ctx, session, err := asker.Connect(ctx, check.WithGate(engine.Plan{Effect: engine.Reads}, asker))
	if err != nil {
		return err
	}
	if err := s.checkIdentity(asker); err != nil {
		return err
	}
	lane.Pause(ctx) // Each round has a limit of its own.
	return s.setGate(ctx, asker, session)
}

// setGate finds the declared checks that pass before the switch.
func (s *step) setGate(ctx context.Context, asker *engine.Job, session *engine.Session) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.askingTime())
	defer cancel()
	s.gate, err = check.NewGate(ctx, asker, session)
	return err
}

// askingTime is what one round of declared checks may take. A host waits two minutes for our word.
func (s *step) askingTime() time.Duration {
	return min(cmp.Or(s.selection.Timeout, engine.DefaultTimeout), 100*time.Second)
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
