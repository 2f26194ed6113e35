// Package deploy puts a folder that was built elsewhere on SSH targets or a platform, and takes it back.
//
// A read-only action makes each host's plan. A second action, which is bound to that plan, runs
// the deploy script. The host decides the switch: see probes/scripts/deploy/switch.sh. On a platform the provider
// does, and the files named hosted have those two actions.
package deploy

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// Options say what to deploy, or what to go back to.
type Options struct {
	App      App
	From     string    // the folder of a deploy
	Rollback *Rollback // nil for a deploy
	Apply    bool
	// Doctor, if not nil, makes the doctor that runs first.
	Doctor  func() engine.Action
	Confirm engine.Confirm
	// Planned, if not nil, hears every host's plan before anything is changed.
	Planned func(report.Report)
}

// A Rollback goes to the release To, or else to the one before the live one.
type Rollback struct{ To string }

// A rollout is one command on all of its targets.
type rollout struct {
	Options
	unfit  error // why the folder can't be a release
	packed func() (*archive, error)
	unsent atomic.Int32 // how many hosts still need the archive

	mu    sync.Mutex // guards plans while they are made
	plans map[string]targetPlan
}

// A targetPlan is a plan or a hostedPlan.
type targetPlan interface {
	uploads() bool
	summary() string
}

// byKind is the action for a host, until it finds that its target is a platform.
type byKind struct {
	engine.Action
	onPlatform engine.Action
}

func (b *byKind) Plan(ctx context.Context, j *engine.Job) (engine.Plan, error) {
	if backend.Of(j.Target().Backend).Kind == backend.Platform {
		b.Action = b.onPlatform
	}
	return b.Action.Plan(ctx, j)
}

func (r *rollout) addPlan(target string, p targetPlan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plans[target] = p
}

func (r *rollout) closeArchive() {
	made, _ := r.packed()
	made.close()
}

func (o Options) name() string {
	if o.Rollback != nil {
		return "rollback"
	}
	return "deploy"
}

// again is the same command for one target, with a doctor first.
func (o Options) again(target string) report.Next {
	switch {
	case o.Rollback == nil:
		return fault.Ours("deploy %s %s --from %s --apply --doctor", o.App.Name, target, o.From)
	case o.Rollback.To != "":
		return fault.Ours("rollback %s %s --to %s --apply --doctor", o.App.Name, target, o.Rollback.To)
	}
	return fault.Ours("rollback %s %s --apply --doctor", o.App.Name, target)
}

// Run plans for every target, and applies the plans only if each could be made.
func Run(ctx context.Context, e *engine.Engine, selection engine.Selection, options Options) report.Report {
	r := &rollout{Options: options, plans: map[string]targetPlan{}}
	mode := engine.MutatingUnless(!r.Apply)
	if r.Rollback == nil {
		root, err := os.OpenRoot(r.From)
		if err != nil {
			return outcome.Failure(r.name(), mode, fault.New(report.Usage, fault.Ours("deploy %s --from FOLDER", r.App.Name), "--from must name a folder: %v", err))
		}
		defer root.Close()
		source := &folder{dir: r.From, root: root}
		r.unfit = source.admit(ctx, e.Home)
		r.packed = sync.OnceValues(func() (*archive, error) { return pack(ctx, source, r.App, r.Apply) })
		if r.unfit == nil {
			// Packing goes on while the hosts are inspected.
			go r.packed()
			defer r.closeArchive()
		}
	}
	planner := engine.Command{
		Name: r.name(), Mode: report.DryRun, Params: "plan app=" + r.App.Name,
		New: func() engine.Action { return &byKind{Action: planning{r}, onPlatform: hostedPlanning{planning{r}}} },
	}
	if !r.Apply {
		planner.Doctor = r.Doctor
	}
	planned := e.Perform(ctx, selection, planner)
	planned.Mode = mode
	if r.Planned != nil && planned.Error == nil {
		r.Planned(planned)
	}
	if !r.Apply || len(planned.Results) == 0 {
		return planned
	}
	if !planned.OK {
		return r.abandon(planned)
	}
	var names []string
	for _, result := range planned.Results {
		names = append(names, result.Target)
		if r.plans[result.Target].uploads() {
			r.unsent.Add(1)
		}
	}
	all := newFleet(names, selection.Parallel)
	r.Confirm = r.askOnce(names)
	return e.Perform(ctx, engine.Selection{Names: names, Timeout: selection.Timeout}, engine.Command{
		Name: r.name(), Mode: report.Mutating, Together: true, Doctor: r.Doctor,
		New: func() engine.Action {
			onHost := &applying{rollout: r, fleet: all}
			return &byKind{Action: onHost, onPlatform: &hostedApplying{applying: onHost, patience: patienceOf(selection)}}
		},
	})
}

// abandon leaves every host as it is, because one has no plan.
func (r *rollout) abandon(planned report.Report) report.Report {
	culprit := planned.Results[slices.IndexFunc(planned.Results, func(result report.Result) bool { return result.Error != nil })].Target
	for i, result := range planned.Results {
		if result.Error == nil {
			result.Deploy.Outcome = report.OutcomeNotStarted
			planned.Results[i] = outcome.Finish(result, r.heldBack(result.Target, culprit))
		}
	}
	return planned
}

func (r *rollout) heldBack(target, culprit string) error {
	return fault.New(report.DeployNotStarted, fault.Ours("releases %s %s", r.App.Name, target), "it was not switched, because %s failed first", culprit)
}

// askOnce puts one question for the whole fleet, which names every host's plan.
func (r *rollout) askOnce(names []string) engine.Confirm {
	confirm := r.Confirm
	if confirm == nil {
		return nil
	}
	var once sync.Once
	var agreed bool
	var err error
	return func(ctx context.Context, lines []string) (bool, error) {
		once.Do(func() {
			if len(names) > 1 {
				lines = append(lines, fmt.Sprintf("This answer is for all %d targets:", len(names)))
				for _, name := range names {
					lines = append(lines, outcome.CleanLine("  "+r.plans[name].summary()))
				}
			}
			agreed, err = confirm(ctx, lines)
		})
		return agreed, err
	}
}
