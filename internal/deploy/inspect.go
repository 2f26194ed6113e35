package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

func planToRead(j *engine.Job, app App) (engine.Plan, error) {
	if !backend.IsHost(j.Target().Backend) {
		return engine.Plan{}, fault.New(report.Usage, fault.Ours("list"), "an app is deployed over SSH or to a platform, and %s is a %s sandbox", j.Name(), j.Target().Backend)
	}
	return engine.Plan{Effect: engine.Reads, Probes: []string{"releases"}, MendsService: true}, app.CheckForHosts()
}

// inspect runs the releases script. With planned settings, it also refuses a host that can't run them.
func inspect(ctx context.Context, j *engine.Job, session *engine.Session, app App, planned settings) (host, error) {
	seen, err := session.Converse(ctx, "releases", lane.Request{Input: app.address() + " " + string(planned), Grant: app.Grant()})
	if err != nil {
		return host{}, app.explainScript(err, j.Name())
	}
	h, ok := readHost(seen.Facts)
	// What is seen during another's switch explains any other problem.
	if problem, found := seen.Facts.Get("problem"); found && !h.locked {
		return host{}, app.explainProblem(problem, j.Name())
	}
	if !ok {
		return host{}, app.explainProblem("state", j.Name())
	}
	if h.isInterrupted() {
		j.AddChecks(fault.Warned("interrupted", fault.Ours("rollback %s %s --apply --doctor", app.Name, j.Name()),
			"a deploy was interrupted, so an unproven release may be live; the next deploy or rollback repairs it first"))
	}
	return h, nil
}

// Releases says what is live and what is kept, and changes nothing.
func Releases(app App) engine.Command {
	return engine.Command{Name: "releases", Mode: report.ReadOnly, Params: "app=" + app.Name, New: func() engine.Action {
		return &byKind{Action: listing{app}, onPlatform: hostedListing{listing{app}}}
	}}
}

type listing struct{ app App }

func (l listing) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	return planToRead(j, l.app)
}
func (listing) Finish(_ *engine.Job, err error) error { return err }

func (l listing) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	h, err := inspect(ctx, j, session, l.app, "")
	if err != nil {
		return err
	}
	j.Result.Deploy = &report.Deploy{
		App: l.app.Name, Release: h.current, Previous: h.before(), Live: h.current, Kept: h.ids(), Interrupted: h.isInterrupted(),
	}
	if h.pending {
		j.Result.Deploy.Previous = h.live
	}
	switch {
	case h.locked:
		j.AddChecks(fault.Warned("lock", fault.Ours("releases %s %s", l.app.Name, j.Name()), "a deploy is at work now"))
	case h.down != "":
		j.AddChecks(fault.Warned("health", l.app.showLog(h.find(h.live).settings, "app.log"), "%s", describeFailure(h.down)))
	}
	return nil
}

// showLog is the command that shows the app's own output.
func (a App) showLog(s settings, file string) report.Next {
	switch s.runner() {
	case runnerSystemd:
		return fault.OnTarget("journalctl --user -n 50 -u %s", "spark-remote-"+a.Name)
	case runnerProcess:
		return fault.OnTarget("tail -n 50 %s", a.Path+"/"+file)
	}
	return fault.OnTarget("ls -l %s", a.Path+"/current/")
}

// planning makes one host's plan, and changes nothing.
type planning struct{ *rollout }

func (p planning) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	reading, err := planToRead(j, p.App)
	if err == nil && p.Rollback == nil {
		err = cmp.Or(p.unfit, checkManifest(j.Target(), p.App, p.App.settings()))
	}
	return reading, err
}

func (p planning) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	keepFindings(j)
	var planned settings
	if p.Rollback == nil {
		planned = p.App.settings()
	}
	h, err := inspect(ctx, j, session, p.App, planned)
	if err != nil {
		return err
	}
	if h.locked {
		return p.App.explainProblem("locked", j.Name())
	}
	made := plan{app: p.App, target: j.Name(), identity: *j.Result.Identity, host: h}
	if p.Rollback == nil {
		if made.archive, err = p.packed(); err != nil {
			return err
		}
		made.next = h.afterDeploy(release{made.archive.id(), planned}, p.App.Keep)
	} else if err := made.planRollback(p.Rollback.To); err != nil {
		return err
	}
	j.Result.Deploy = made.describe()
	if h.envIsOpen {
		j.AddChecks(fault.Warned("env_file", fault.OnTarget("chmod 600 %s", p.App.Path+"/"+p.App.EnvFile), "every account on the host may read it"))
	}
	if h.down != "" && !h.pending {
		j.AddChecks(fault.Warned("live", p.App.showLog(h.find(h.live).settings, "app.log"), "the live release is not healthy: %s", describeFailure(h.down)))
	}
	if err := cmp.Or(checkManifest(j.Target(), p.App, made.release().settings), made.checkRoom()); err != nil {
		return err
	}
	p.addPlan(j.Name(), made)
	j.Result.Deploy.Outcome = report.OutcomePlanned
	if made.isUnchanged() {
		j.Result.Deploy.Outcome = report.OutcomeUnchanged
	}
	return nil
}

func (p planning) Finish(j *engine.Job, err error) error {
	if j.Result.Deploy == nil {
		j.Result.Deploy = &report.Deploy{App: p.App.Name}
	}
	if err != nil {
		j.Result.Deploy.Outcome = outcomeBeforeSwitch(err)
	}
	return err
}

func outcomeBeforeSwitch(err error) report.DeployOutcome {
	if outcome.IsRefusal(fault.From(err).Code) {
		return report.OutcomeRefused
	}
	return report.OutcomeNotStarted
}

// keepFindings cuts the checks of a doctor that ran first down to its findings. A declared check
// that failed does not stop a deploy, so it becomes a warning.
func keepFindings(j *engine.Job) {
	j.Result.Checks = slices.DeleteFunc(j.Result.Checks, func(check report.Check) bool {
		return check.Status == report.Pass || check.Status == report.Skip
	})
	for i := range j.Result.Checks {
		j.Result.Checks[i].Status = report.Warn
		j.Result.Checks[i].Summary = "beforehand: " + j.Result.Checks[i].Summary
	}
}
