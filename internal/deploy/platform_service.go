package deploy

import (
	"context"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

func readService(ctx context.Context, session *engine.Session) (lane.Service, error) {
	platform, _ := session.Platform()
	return platform.Service(ctx)
}

func find(s lane.Service, id string) lane.Deployment {
	if at := slices.IndexFunc(s.Deployments, func(d lane.Deployment) bool { return d.ID == id }); at >= 0 {
		return s.Deployments[at]
	}
	return lane.Deployment{}
}

func isGood(d lane.Deployment) bool {
	return d.State == lane.StateServing || (d.State == lane.StateRetired && d.CanRollBack)
}

// kept lists the good deployments, oldest first.
func kept(s lane.Service) []string {
	var ids []string
	for _, d := range slices.Backward(s.Deployments) {
		if isGood(d) {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// beforeLive is the deployment that a rollback goes to. If the live one came from a rollback, that is the one before
// its original. The ones in between were left on purpose, and a provider may offer them although they crashed.
func beforeLive(s lane.Service) string {
	live := slices.IndexFunc(s.Deployments, func(d lane.Deployment) bool { return d.ID == s.Live })
	for _, d := range s.Deployments[originalOf(s, live)+1:] {
		if isGood(d) && d.CanRollBack {
			return d.ID
		}
	}
	return ""
}

// originalOf finds the deployment that the one at a place went back to, or else returns that place.
// A repeat with no other release in between is no rollback, but a change of variables.
func originalOf(s lane.Service, place int) int {
	if place < 0 || s.Deployments[place].Source == "" {
		return place
	}
	source, original := s.Deployments[place].Source, place
	passedAnother := false
	for at := place + 1; at < len(s.Deployments); at++ {
		d := s.Deployments[at]
		if d.Source != source {
			passedAnother = passedAnother || d.State == lane.StateRetired
		} else if passedAnother {
			original, passedAnother = at, false
		}
	}
	return original
}

func underWay(s lane.Service) string {
	for _, d := range s.Deployments {
		if d.State == lane.StateUnderWay && d.ID != s.Live {
			return d.ID
		}
	}
	return ""
}

func checkIdle(s lane.Service, app App, target string) error {
	if id := underWay(s); id != "" {
		return fault.New(report.DeployLocked, fault.Ours("releases %s %s", app.Name, target),
			"the deployment %s is under way", id)
	}
	return nil
}

func (platformSite) list(ctx context.Context, j *engine.Job, session *engine.Session, app App) error {
	s, err := readService(ctx, session)
	if err != nil {
		return err
	}
	j.Result.Deploy = &report.Deploy{
		App: app.Name, Release: s.Live, Previous: beforeLive(s), Live: s.Live, Inspected: true,
	}
	j.Result.Deploy.Kept = kept(s)
	if id := underWay(s); id != "" {
		j.AddChecks(fault.Warned("lock", fault.Ours("releases %s %s", app.Name, j.Name()),
			"the deployment %s is under way", id))
	}
	if live := find(s, s.Live); s.Live != "" && live.State != lane.StateServing {
		j.AddChecks(fault.Warned("health", fault.Ours("doctor %s", j.Name()),
			"the live deployment is %s", live.Status))
	}
	return nil
}

// completeID returns the id of the one deployment that begins so, or else start itself.
func completeID(s lane.Service, start string) string {
	ids := slices.DeleteFunc(kept(s), func(id string) bool { return !strings.HasPrefix(id, start) })
	if start == "" || len(ids) != 1 {
		return start
	}
	return ids[0]
}
