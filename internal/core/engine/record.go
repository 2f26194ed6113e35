package engine

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/report"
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
	nameKey(&doctor.Result, j.batch.engine.Key)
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

// nameKey adds a key from the command line to each authorize that is stored. Without it, the command that
// status prints would lock the target's usual key.
func nameKey(result *report.Result, key lane.GivenKey) {
	if key.Path == "" && key.Variable == "" {
		return
	}
	path, err := filepath.Abs(key.Path)
	flag := " -i " + fault.Quote(fault.Tilde(path))
	switch {
	case key.Variable != "":
		flag = " --identity-env " + key.Variable
	case err != nil:
		return
	case strings.HasPrefix(key.Path, "~/"):
		flag = " -i " + fault.Quote(key.Path)
	}
	named := func(next report.Next) report.Next {
		if strings.HasPrefix(next.Command+" ", "spark-remote authorize "+result.Target+" ") {
			next.Command += flag
		}
		return next
	}
	if result.Error != nil {
		result.Error = new(*result.Error)
		result.Error.Next = named(result.Error.Next)
	}
	result.Checks = slices.Clone(result.Checks)
	for i, check := range result.Checks {
		if check.Next != nil {
			result.Checks[i].Next = new(named(*check.Next))
		}
	}
}

// SetUnfinished says whether --failed should select the target although no doctor has failed.
// That allows nothing, so a failure to write it fails nothing.
func (j *Job) SetUnfinished(unfinished bool) {
	record.SetUnfinished(j.Home(), j.name, j.exists, unfinished)
}

func (j *Job) exists() bool { return !j.IsRemoved(j.name) }

func (j *Job) readMemory() evidence.Memory {
	latest, _ := record.ReadWithoutResult(j.Home(), j.name)
	memory := latest.Memory
	// Only a watch, which would flood root with sudo's mails, goes by a refusal that may no longer hold.
	if refusal := memory.SudoRefusal; refusal != nil && refusal.RulesHidden {
		if !j.KeepsLogin() && refusal.Time.Before(j.started) {
			memory.SudoRefusal = nil
		}
	}
	return memory
}
