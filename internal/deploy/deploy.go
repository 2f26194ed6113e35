// Package deploy puts a folder that was built elsewhere on SSH targets or a platform, and takes it back.
//
// A read-only action makes each target's plan. Then apply opens all the targets, stages all, and switches
// each in turn. The files named host_ and platform_ have what differs between the two kinds of target.
// A host decides its own switch: see probes/scripts/deploy.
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
	"github.com/spark-remote/spark-remote/targets"
)

// Options say what to deploy, or what to go back to.
type Options struct {
	App      App
	From     string    // the folder of a deploy
	Rollback *Rollback // nil for a deploy
	Apply    bool
	Doctor   bool // run a doctor first, on the same connection
	Confirm  engine.Confirm
	// Planned, if not nil, hears every host's plan before anything is changed.
	Planned func(report.Report)
}

// A Rollback goes to the release To, or else to the one before the live one.
type Rollback struct{ To string }

// A rollout is one command on all of its targets.
type rollout struct {
	Options
	selection engine.Selection
	unfit     error // why the folder can't be a release
	packed    func() (*archive, error)
	unsent    atomic.Int32 // how many hosts still need the archive

	mu    sync.Mutex // guards plans while they are made
	plans map[string]*plan
}

// A site is a kind of target that an app can run on.
type site interface {
	// reading is the engine's plan for list and makePlan.
	reading(*engine.Job, App) engine.Plan
	// checkDeploy refuses, without connecting, a deploy that the manifest would.
	checkDeploy(targets.Target, App) error
	// list adds the releases to the job's result.
	list(context.Context, *engine.Job, *engine.Session, App) error
	// makePlan completes a plan. With an error, the plan is shown if it has its hash.
	makePlan(context.Context, *engine.Job, *engine.Session, *rollout, *plan) error
}

func siteOf(j *engine.Job) site {
	if backend.Of(j.Target().Backend).Kind == backend.Platform {
		return platformSite{}
	}
	return hostSite{}
}

// Releases says what is live and what is kept, and changes nothing.
func Releases(app App) engine.Command {
	list := func(ctx context.Context, j *engine.Job) error {
		ctx, session, err := j.Connect(ctx, siteOf(j).reading(j, app))
		if err != nil {
			return err
		}
		return siteOf(j).list(ctx, j, session, app)
	}
	return engine.Command{Name: "releases", Mode: report.ReadOnly, Params: "app=" + app.Name, Action: list}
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
	r := &rollout{Options: options, plans: map[string]*plan{}}
	mode := engine.MutatingUnless(!r.Apply)
	if r.Rollback == nil {
		root, err := os.OpenRoot(r.From)
		if err != nil {
			next := fault.Ours("deploy %s --from FOLDER", r.App.Name)
			return outcome.Failure(r.name(), mode, fault.New(report.Usage, next, "--from must name a folder: %v", err))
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
	planned := e.Perform(ctx, selection, engine.Command{
		Name: r.name(), Mode: report.DryRun, Params: "plan app=" + r.App.Name, Action: r.planOne,
	})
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
		if r.plans[result.Target].uploads {
			r.unsent.Add(1)
		}
	}
	r.Confirm = r.askOnce(names)
	r.selection = selection
	command := engine.Command{Name: r.name(), Mode: report.Mutating}
	return e.PerformTogether(ctx, engine.Selection{Names: names, Timeout: selection.Timeout}, command, r.apply)
}

// abandon leaves every host as it is, because one has no plan.
func (r *rollout) abandon(planned report.Report) report.Report {
	first := slices.IndexFunc(planned.Results, func(result report.Result) bool { return result.Error != nil })
	culprit := planned.Results[first].Target
	for i, result := range planned.Results {
		if result.Error == nil {
			result.Deploy.Outcome = report.OutcomeNotStarted
			planned.Results[i] = outcome.Finish(result, r.heldBack(result.Target, culprit))
		}
	}
	return planned
}

func (r *rollout) heldBack(target, culprit string) error {
	return fault.New(report.DeployNotStarted, fault.Ours("releases %s %s", r.App.Name, target),
		"it was not switched, because %s failed first", culprit)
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
