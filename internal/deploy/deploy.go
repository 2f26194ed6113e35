// Package deploy puts a folder that was built elsewhere on SSH targets or a platform, and takes it back.
//
// A read-only action makes each target's plan. Then apply opens all the targets, stages all, and switches
// each in turn. The files named host_ and platform_ have what differs between the two kinds of target.
// A host decides its own switch: see probes/scripts/deploy.
package deploy

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Options say what to deploy, or what to go back to.
type Options struct {
	App      App
	From     string   // the folder of a deploy
	Include  []string // patterns of secret-looking files to send
	Label    string
	Rollback *Rollback // nil for a deploy
	Apply    bool
	Doctor   bool // run a doctor first, on the same connection
	Confirm  engine.Confirm
	// Planned, if not nil, hears every host's plan before anything is changed.
	Planned func(report.Report)
}

// A Rollback goes to the release that To names, by its label or the start of its id. Without To, see wayBack.
type Rollback struct{ To string }

// A rollout is one command on all of its targets.
type rollout struct {
	Options
	sources
	selection engine.Selection
	id        string // is the same on every target, and so shows two that have one folder
	began     time.Time
	unsent    atomic.Int32 // how many hosts still need the archive

	mu    sync.Mutex // guards plans while they are made
	plans map[string]*plan
}

// A site is a kind of target that an app can run on.
type site interface {
	// reading is the engine's plan for list and makePlan.
	reading(*engine.Job, App) engine.Plan
	// checkDeploy returns what the manifest has against a deploy.
	checkDeploy(targets.Target, Options) []error
	// list adds the releases to the job's result.
	list(context.Context, *engine.Job, *engine.Session, App) error
	// makePlan completes a plan. It joins the errors of all obstacles. Then the plan is shown if it has its hash.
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

func (o Options) readFolder(ctx context.Context, home state.Home, root *os.Root, rules backend.Uploads) source {
	listed := &folder{dir: o.From, root: root, include: o.Include, shared: o.App.sharedPaths(), uploads: rules}
	unfit := listed.admit(ctx, home)
	return source{unfit, sync.OnceValues(func() (*archive, error) {
		if unfit != nil {
			return nil, unfit
		}
		return pack(ctx, listed, o.App, o.Apply)
	})}
}

func (o Options) name() string {
	if o.Rollback != nil {
		return "rollback"
	}
	return "deploy"
}

// again is the same command for these targets, with a doctor first.
func (o Options) again(targets ...string) report.Next {
	words := append([]string{o.App.Name}, targets...)
	option := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	option("--from", o.From)
	option("--include", o.Include...)
	option("--label", o.Label)
	if o.Rollback != nil {
		option("--to", o.Rollback.To)
	}
	return fault.Ours(o.name()+strings.Repeat(" %s", len(words))+" --apply --doctor", words...)
}

const maxLabel = 100

// Check refuses a label or a pattern that can't be used.
func (o Options) Check() error {
	if len(o.Label) > maxLabel || outcome.CleanLine(o.Label) != o.Label {
		return fmt.Errorf("--label must be one line of at most %d bytes, with no secret in it", maxLabel)
	}
	for _, pattern := range o.Include {
		if !tree.IsPattern(pattern) {
			return fmt.Errorf("--include %q is not a pattern inside the folder, such as certs/*.pem", pattern)
		}
	}
	return nil
}

// note is what a host keeps beside the release. One that is deployed again keeps its label, unless it gets another.
func (r *rollout) note(earlier release) string {
	label := cmp.Or(r.Label, earlier.origin().Label)
	return encodeFields(r.began.UTC().Format(time.RFC3339), excerpt.Line(audit.LocalUser(), maxLabel), label)
}

// Run plans for every target. A deploy goes on only if each plan could be made, and a rollback goes on with those
// that could.
func Run(ctx context.Context, e *engine.Engine, selection engine.Selection, options Options) report.Report {
	r := &rollout{Options: options, id: state.NewID(), began: time.Now(), plans: map[string]*plan{}}
	e = rememberingPassphrases(e)
	mode := engine.MutatingUnless(!r.Apply)
	if r.Rollback == nil {
		root, err := os.OpenRoot(r.From)
		if err != nil {
			next := fault.Ours("deploy %s --from FOLDER", r.App.Name)
			return outcome.Failure(r.name(), mode, fault.New(report.Usage, next, "--from must name a folder: %v", err))
		}
		defer root.Close()
		r.read = func(rules backend.Uploads) source { return r.readFolder(ctx, e.Home, root, rules) }
		defer r.closeArchives()
	}
	planned := e.Perform(ctx, selection, engine.Command{
		Name: r.name(), Mode: report.DryRun, Params: "plan app=" + r.App.Name, Action: r.planOne,
	})
	planned.Mode = mode
	planned = r.agree(e.Home, planned)
	if r.Planned != nil && planned.Error == nil {
		r.Planned(planned)
	}
	if !r.Apply || len(planned.Results) == 0 {
		return planned
	}
	if !planned.OK && r.Rollback == nil {
		return r.abandon(planned)
	}
	r.selection = selection
	return r.applyPlanned(ctx, e, planned)
}

// applyPlanned replaces the result of each target that has a plan.
func (r *rollout) applyPlanned(ctx context.Context, e *engine.Engine, planned report.Report) report.Report {
	var names []string
	for _, result := range planned.Results {
		if result.Error != nil {
			continue
		}
		names = append(names, result.Target)
		if r.plans[result.Target].uploads {
			r.unsent.Add(1)
		}
	}
	if len(names) == 0 {
		return planned
	}
	r.Confirm = r.askOnce(names)
	command := engine.Command{Name: r.name(), Mode: report.Mutating}
	selection := engine.Selection{Names: names, Timeout: r.selection.Timeout}
	applied := e.PerformTogether(ctx, selection, command, func(ctx context.Context, jobs []*engine.Job) {
		r.apply(ctx, e, jobs)
	})
	if applied.Error != nil {
		return applied
	}
	results := slices.Clone(planned.Results)
	for _, result := range applied.Results {
		at := slices.IndexFunc(results, func(old report.Result) bool { return old.Target == result.Target })
		if at >= 0 {
			result.Checks = append(result.Checks, lasting(results[at].Checks)...)
			results[at] = outcome.Finish(result, nil)
		}
	}
	if r.Rollback == nil {
		r.warnOfSplit(results)
	}
	return outcome.Report(applied.Command, applied.Mode, results...)
}

// lasting returns the warnings of a plan that a switch does not put right.
func lasting(checks []report.Check) []report.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(check report.Check) bool {
		return !slices.Contains([]string{"data", "changed", "prune", "env_file", "label"}, check.ID)
	})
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
