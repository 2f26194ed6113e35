package check

import (
	"errors"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// record stores the verdict, and passes it on.
func (d *Examination) record(err error) error {
	j := d.job
	began, ended := j.Started(), time.Now()
	if login, kept := j.KeptLogin(); kept {
		// Only a login shows a revoked key or a changed group, so what allows a change is no younger than that.
		if err == nil || errors.Is(err, outcome.ErrOnlyDeclared) {
			began, ended = login, login
		}
		if err != nil && !fault.Is(err, report.CheckFailed) {
			j.Result.Checks = nil // The login's checks say nothing of a host that has stopped answering.
		}
	}
	if !fault.Is(err, report.Interrupted) && targets.CheckName(j.Name()) == nil {
		baselines := d.baselines(j)
		err = d.saveReceipt(j, err, began, ended)
		recordHistory(j, err, baselines)
	}
	// A watch that is stopped has not failed.
	if !d.options.Repeats || !fault.Is(err, report.Interrupted) {
		j.Home().MarkFailed(j.Name(), err != nil)
	}
	return err
}

func (d *Examination) baselines(j *engine.Job) history.Baselines {
	if d.memory == nil || slices.Contains(j.Target().Expect.Ignore, history.Drift) {
		return history.Baselines{}
	}
	baselines := history.Baselines{Now: d.memory.Baseline}
	if last, _ := j.Home().Receipt(j.Name()); last != nil {
		baselines.Before = last.Baseline
	}
	return baselines
}

func recordHistory(j *engine.Job, verdict error, baselines history.Baselines) {
	result := j.Result
	result.Plan = nil // that of a change which this doctor precedes
	result.DurationMS = time.Since(j.Started()).Milliseconds()
	if err := history.Record(j.Home(), outcome.Finish(result, verdict),
		j.Receipt(nil).Definition, baselines); err != nil {
		j.WarnUnrecorded(err)
	}
}

// saveReceipt records a doctor's verdict, and passes it on.
func (d *Examination) saveReceipt(j *engine.Job, verdict error, began, at time.Time) error {
	receipt := j.Receipt(j.Result.Identity)
	receipt.Time = at.UTC()
	receipt.Passed = verdict == nil
	receipt.OnlyDeclaredFailed = errors.Is(verdict, outcome.ErrOnlyDeclared)
	if d.memory != nil {
		receipt.Memory = *d.memory
	} else if last, _ := j.Home().Receipt(j.Name()); last != nil {
		// The probe did not answer, so keep what the last one learned. Without the
		// cached sudo refusal the next doctor asks sudo again, which may email root.
		receipt.LastAnswered = last.LastAnswered
	}
	if !receipt.Passed {
		receipt.LastPassed = evidence.LastPassed{}
	}
	err := j.Home().SaveReceipt(j.Name(), began, receipt)
	if errors.Is(err, fault.ErrNewer) && verdict == nil {
		return err
	}
	if err != nil {
		j.WarnUnrecorded(err)
	}
	return verdict
}
