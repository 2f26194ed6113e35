package deploy

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// A hostSite is an SSH target, on which our own scripts keep the releases.
type hostSite struct{}

func (hostSite) reading(j *engine.Job, app App) engine.Plan {
	if !backend.IsHost(j.Target().Backend) {
		return engine.Plan{Unfit: fault.New(report.Usage, fault.Ours("list"),
			"an app is deployed over SSH or to a platform, and %s is a %s sandbox", j.Name(), j.Target().Backend)}
	}
	return engine.Plan{Effect: engine.Reads, Probes: []string{"releases"}, Unfit: app.CheckForHosts()}
}

// inspect runs the releases script. With planned settings, it also refuses a host that can't run them.
func inspect(ctx context.Context, j *engine.Job, session *engine.Session, app App, planned settings) (host, error) {
	request := lane.Request{Input: app.address() + " " + string(planned), Grant: app.Grant()}
	seen, err := session.Converse(ctx, "releases", request)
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
			"a deploy was interrupted, so an unproven release may be live; "+
				"the next deploy or rollback repairs it first"))
	}
	return h, nil
}

func (hostSite) list(ctx context.Context, j *engine.Job, session *engine.Session, app App) error {
	h, err := inspect(ctx, j, session, app, "")
	if err != nil {
		return err
	}
	j.Result.Deploy = &report.Deploy{
		App: app.Name, Release: h.current, Previous: h.before(), Live: h.current, Kept: h.ids(),
		Interrupted: h.isInterrupted(),
	}
	if h.pending {
		j.Result.Deploy.Previous = h.live
	}
	switch {
	case h.locked:
		j.AddChecks(fault.Warned("lock", fault.Ours("releases %s %s", app.Name, j.Name()), "a deploy is at work now"))
	case h.down != "":
		j.AddChecks(fault.Warned("health", app.showLog(h.find(h.live).settings, "app.log"),
			"%s", describeFailure(h.down)))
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
