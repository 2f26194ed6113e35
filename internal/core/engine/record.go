package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
)

// RecordDoctor stores the job's result so far, with the verdict, as the target's latest doctor.
// The memory is nil if the probe did not answer.
func (j *Job) RecordDoctor(verdict error, memory *evidence.Memory) (err error) {
	result := j.Result
	result.Plan, result.Run, result.Deploy = nil, nil, nil // those of a change which this doctor precedes
	result.DurationMS = time.Since(j.started).Milliseconds()
	doctor := record.Doctor{
		Receipt: j.Receipt(j.Result.Identity), Result: outcome.Finish(result, verdict),
		Subject: j.batch.config.Subject(inventory.Resolved{Target: j.spec.Target, Jumps: j.spec.Jumps}),
		Login:   cmp.Or(j.login, j.started), Kept: j.KeepsLogin(), Exists: j.exists,
		Memory: memory, IgnoresDrift: slices.Contains(j.spec.Target.Expect.Ignore, history.Drift),
		Strict: j.batch.command.Strict, ByAgent: j.batch.engine.ForAgent,
	}
	doctor.Receipt.Passed = verdict == nil
	doctor.Receipt.OnlyDeclaredFailed = errors.Is(verdict, outcome.ErrOnlyDeclared)
	doctor.Receipt.AccessPassed = outcome.AccessPassed(j.Result)
	doctor.Receipt.Time = time.Now().UTC()
	if doctor.Kept {
		// Only a login shows a revoked key or a changed group, so what allows a change is no younger than that.
		doctor.Receipt.Time = j.login.UTC()
	}
	j.superseded, err = record.Save(j.Home(), doctor)
	return err
}

// SetUnfinished says whether --failed should select the target although no doctor has failed.
// That allows nothing, so a failure to write it fails nothing.
func (j *Job) SetUnfinished(unfinished bool) {
	record.SetUnfinished(j.Home(), j.name, j.exists, unfinished)
}

func (j *Job) exists() bool { return !j.IsRemoved(j.name) }

func (j *Job) readMemory() evidence.Memory {
	latest, _ := record.Read(j.Home(), j.name)
	return latest.Memory
}
