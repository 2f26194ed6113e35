package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A batch is one command on its targets, and the configuration that they all share.
type batch struct {
	engine     *Engine
	command    Command
	config     *inventory.Snapshot
	resolve    func(name string) (inventory.Resolved, error)
	policy     policy.Policy
	timeout    time.Duration // for each target
	deadLeases func() []state.Lease
}

func (e *Engine) newBatch(command Command) *batch {
	config := e.inventory().Snapshot()
	return &batch{
		engine: e, command: command, config: config, resolve: config.Resolve,
		deadLeases: sync.OnceValue(e.Home.DeadLeases),
	}
}

func (b *batch) loadPolicy() (err error) {
	b.policy, err = policy.Load(b.engine.Home)
	return err
}

// begin selects the targets, and reads the policy. The caller must close the batch's config.
func (e *Engine) begin(selection Selection, command Command) (b *batch, names []string, err error) {
	b = e.newBatch(command)
	b.timeout = cmp.Or(selection.Timeout, inventory.DefaultTimeout)
	names, err = b.config.Select(command.Name, selection)
	if err == nil {
		err = b.loadPolicy()
	}
	if err != nil {
		b.config.Close()
		return nil, nil, err
	}
	if e.Observer.Selected != nil {
		e.Observer.Selected(command.Mode, len(names))
	}
	return b, names, nil
}

// Perform runs the command's action on each selected target, and audits each outcome whatever it is.
func (e *Engine) Perform(ctx context.Context, selection Selection, command Command) report.Report {
	b, names, err := e.begin(selection, command)
	if err != nil {
		return outcome.Failure(command.Name, command.Mode, err)
	}
	defer b.config.Close()
	results := make([]report.Result, len(names))
	b.spread(names, selection.Parallel, func(i int) {
		j := b.newJob(names[i], b.config)
		j.End(ctx, command.Action(ctx, j))
		results[i] = outcome.Finish(j.Result, nil)
		if e.Observer.Finished != nil {
			e.Observer.Finished(results[i])
		}
	})
	return outcome.Report(command.Name, command.Mode, results...)
}

// PerformTogether gives one function the jobs of all the targets, in place of the command's action.
// It is for work whose steps go across a fleet. The function calls End on each job.
func (e *Engine) PerformTogether(
	ctx context.Context, selection Selection, command Command, work func(context.Context, []*Job),
) report.Report {
	b, names, err := e.begin(selection, command)
	if err != nil {
		return outcome.Failure(command.Name, command.Mode, err)
	}
	defer b.config.Close()
	jobs := make([]*Job, len(names))
	for i, name := range names {
		jobs[i] = b.newJob(name, b.config)
	}
	work(ctx, slices.Clone(jobs))
	results := make([]report.Result, len(jobs))
	for i, j := range jobs {
		j.End(ctx, j.misused("leave a target unfinished"))
		results[i] = outcome.Finish(j.Result, nil)
	}
	return outcome.Report(command.Name, command.Mode, results...)
}
