package deploy

import (
	"cmp"
	"context"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

var platformClasses = []capability.Class{capability.Deploy, capability.WriteWorkspace, capability.MeteredCost}

// A platformSite is a provider that builds and hosts a service. There, a release is known by its deployment's id.
type platformSite struct{}

// A platformPlan is a plan, with the service as it was found.
type platformPlan struct {
	*plan
	service lane.Service
	to      string // the deployment that a rollback goes to
}

func (platformSite) reading(*engine.Job, App) engine.Plan {
	return engine.Plan{Effect: engine.Reads, Classes: []capability.Class{capability.ReadOnly}}
}

func (platformSite) checkDeploy(target targets.Target, o Options) []error {
	return checkClasses(target, o.App, withSecrets(platformClasses, len(o.Include) > 0))
}

func (platformSite) makePlan(
	ctx context.Context, j *engine.Job, session *engine.Session, r *rollout, made *plan,
) error {
	service, err := readService(ctx, session)
	if err := cmp.Or(err, checkIdle(service, r.App, j.Name())); err != nil {
		return err
	}
	p := platformPlan{plan: made, service: service}
	if r.Rollback == nil {
		p.archive, err = r.sourceFor(j).packed()
	} else {
		p.to = cmp.Or(completeID(service, r.Rollback.To), beforeLive(service))
		err = p.checkWayBack(p.to, find(service, p.to).CanRollBack || p.isUnchanged())
	}
	if err != nil {
		return err
	}
	p.complete(len(r.Include) > 0)
	if r.Rollback == nil {
		return nil // checkDeploy has asked the manifest.
	}
	return p.checkManifest(j.Target())
}

// complete fills in the plan from the service.
func (p platformPlan) complete(includesSecrets bool) {
	s := p.service
	p.found = report.Deploy{Inspected: true, Release: p.release(), Previous: s.Live, Live: s.Live, Kept: kept(s)}
	p.terms = report.DeployPlan{
		SHA256: p.hash(), Path: s.Address, Health: s.Health, PublicDomains: s.Public,
		Restart:   s.Provider + " starts that deployment's image again, with its old variables",
		NotUndone: "what the app changes in a volume or a database. " + s.RollbackCaveat,
	}
	if p.archive != nil {
		p.terms.Restart = s.Provider + " builds the folder and switches to it; if it crashes after that, we roll back"
	}
	p.address = s.Address
	p.place = []approval.Detail{{Label: "service", Text: s.Address + " on " + s.Provider}}
	p.risk = s.Provider + " runs the release with the service's variables, and bills for it; " +
		describeSecrets(includesSecrets)
	p.unchanged, p.uploads = p.isUnchanged(), p.archive != nil
	p.change = engine.Plan{Classes: withSecrets(platformClasses, includesSecrets)}
	p.checkManifest = func(target targets.Target) error {
		return cmp.Or(checkClasses(target, p.app, p.change.Classes)...)
	}
	p.begin = func(s *step) switcher {
		return &platformSwitch{step: s, hosted: p, timeout: buildTimeoutOf(s.selection)}
	}
}

func (p platformPlan) hash() string {
	archiveHash := ""
	if p.archive != nil {
		archiveHash = p.archive.sha256
	}
	public := strings.Join(p.service.Public, " ")
	return state.Digest([]string{p.app.Name, p.target, p.identity.Instance, p.service.Live, p.to, archiveHash, public})
}

func (p platformPlan) release() string {
	switch {
	case p.isUnchanged():
		return p.service.Live
	case p.archive != nil:
		return p.archive.id()
	}
	return p.to
}

// note goes with an upload, so that its deployment can be known again.
func (p platformPlan) note() string { return "spark-remote " + p.app.Name + " " + p.archive.id() }

func (p platformPlan) isUnchanged() bool {
	live := find(p.service, p.service.Live)
	if live.State != lane.StateServing {
		return false
	}
	return p.to == live.ID || (p.archive != nil && strings.Contains(live.Metadata, p.note()))
}
