package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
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

// A scope says which releases have their files checked.
type scope string

const (
	liveRelease scope = "live"
	allReleases scope = "all"
)

// inspect runs the releases script. With planned settings, it also finds what would stop them.
func inspect(
	ctx context.Context, j *engine.Job, session *engine.Session, app App, checked scope, planned settings,
) (host, error) {
	request := lane.Request{Input: fmt.Sprint(app.address(), " ", checked, " ", planned), Grant: app.Grant()}
	seen, err := session.Converse(ctx, "releases", request)
	if err != nil {
		return host{}, app.explainScript(err, j.Name())
	}
	h, ok := readHost(seen.Facts)
	// What is seen during another's switch explains any other problem.
	if problem, found := seen.Facts.Get("problem"); found && !h.locked {
		return host{}, app.explainProblem(problem, j.Name())
	}
	if !ok && len(h.obstacles) > 0 {
		return host{}, app.explainProblem(h.obstacles[0], j.Name())
	}
	if !ok {
		return host{}, app.explainProblem("state", j.Name())
	}
	return h, nil
}

// warnings are about the host as it is, whatever is planned.
func (h host) warnings(app App, target string) []report.Check {
	var checks []report.Check
	switch {
	case h.locked:
		checks = append(checks, fault.Warned("lock", fault.Ours("releases %s %s", app.Name, target),
			"a deploy is at work now"))
	case h.pending:
		checks = append(checks, fault.Warned("interrupted", fault.Ours("rollback %s %s --apply --doctor", app.Name, target),
			"a deploy was interrupted, so an unproven release may be live; "+
				"the next deploy or rollback repairs it first"))
	case h.down != "":
		checks = append(checks, fault.Warned("health", app.showLog(h.find(h.live).settings, "app.log"),
			"the live release is not healthy: %s", describeFailure(h.down)))
	}
	if lost := h.files[h.live].lost; len(lost) > 0 && !h.pending {
		checks = append(checks, fault.Warned("files", fault.Ours("deploy %s %s --from FOLDER", app.Name, target),
			"the live release has lost %s; a deploy of the same folder puts that back", nameSome(lost)))
	}
	return checks
}

func nameSome(names []string) string {
	names = slices.Sorted(slices.Values(names))
	if len(names) > mostNamedInFolder {
		// The host has not named them all, so there is no true count.
		return strings.Join(names[:mostNamedInFolder], ", ") + " and more"
	}
	return excerpt.List(names, mostNamedInFolder)
}

func (hostSite) list(ctx context.Context, j *engine.Job, session *engine.Session, app App) error {
	h, err := inspect(ctx, j, session, app, liveRelease, "")
	if err != nil {
		return err
	}
	d := h.describe()
	d.App, d.Release, d.Previous, d.Remains = app.Name, h.current, h.before(), h.remains()
	j.Result.Deploy = &d
	if h.pending {
		j.Result.Deploy.Previous = h.live
	}
	j.AddChecks(h.warnings(app, j.Name())...)
	for _, obstacle := range h.obstacles {
		problem := fault.From(app.explainProblem(obstacle, j.Name()))
		j.AddChecks(fault.Warned("folder", problem.Next, "%s", problem.Message))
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
