package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

var hostedClasses = []capability.Class{capability.Deploy, capability.WriteWorkspace, capability.MeteredCost}

// A hostedPlan is what one platform would be told. There, a release is known by its deployment's id.
type hostedPlan struct {
	app      App
	target   string
	identity report.Identity
	service  lane.Service
	archive  *archive // nil for a rollback
	to       string   // the deployment that a rollback goes to
}

func find(s lane.Service, id string) lane.Deployment {
	if at := slices.IndexFunc(s.Deployments, func(d lane.Deployment) bool { return d.ID == id }); at >= 0 {
		return s.Deployments[at]
	}
	return lane.Deployment{}
}

func isGood(d lane.Deployment) bool {
	return d.State == lane.StateServing || d.State == lane.StateRetired && d.CanRollBack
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

// beforeLive is the deployment that a rollback goes to.
func beforeLive(s lane.Service) string {
	live := slices.IndexFunc(s.Deployments, func(d lane.Deployment) bool { return d.ID == s.Live })
	for _, d := range s.Deployments[live+1:] {
		if isGood(d) && d.CanRollBack {
			return d.ID
		}
	}
	return ""
}

func underWay(s lane.Service) string {
	for _, d := range s.Deployments {
		if d.State == lane.StateUnderWay && d.ID != s.Live {
			return d.ID
		}
	}
	return ""
}

func (p hostedPlan) uploads() bool { return p.archive != nil }

func (p hostedPlan) release() string {
	switch {
	case p.isUnchanged():
		return p.service.Live
	case p.archive != nil:
		return p.archive.id()
	}
	return p.to
}

// note goes with an upload, so that its deployment can be known again.
func (p hostedPlan) note() string { return "spark-remote " + p.app.Name + " " + p.archive.id() }

func (p hostedPlan) isUnchanged() bool {
	live := find(p.service, p.service.Live)
	if live.State != lane.StateServing {
		return false
	}
	return p.to == live.ID || p.archive != nil && strings.Contains(live.Metadata, p.note())
}

func (p hostedPlan) summary() string {
	return fmt.Sprintf("%s (%s): %s, in place of %s", p.target, p.service.Address, p.release(), cmp.Or(p.service.Live, "none"))
}

func (p hostedPlan) describe() *report.Deploy {
	s := p.service
	shown := &report.DeployPlan{
		Path: s.Address, Health: s.Health, PublicDomains: s.Public,
		Restart:   s.Provider + " starts that deployment's image again, with its old variables",
		NotUndone: "what the app changes in a volume or a database. " + s.RollbackCaveat,
	}
	if s.Live != "" {
		shown.WayBack = new(fault.Ours("rollback %s %s --to %s --apply --doctor", p.app.Name, p.target, s.Live))
	}
	if a := p.archive; a != nil {
		shown.Restart = s.Provider + " builds the folder and switches to it; if it crashes after that, we roll back"
		shown.ArchiveSHA256, shown.Files, shown.Bytes = a.sha256, a.files, a.bytes
		shown.Contents, shown.LeftOut = a.contents(), excerpt.Items(a.leftOut, 200)
	}
	shown.SHA256 = state.Digest([]string{p.app.Name, p.target, p.identity.Instance, s.Live, p.to, shown.ArchiveSHA256, strings.Join(s.Public, " ")})
	return &report.Deploy{App: p.app.Name, Release: p.release(), Previous: s.Live, Live: s.Live, Kept: kept(s), Plan: shown}
}

func (p hostedPlan) details() []approval.Detail {
	d := p.describe()
	details := []approval.Detail{
		{Label: "service", Text: p.service.Address + " on " + p.service.Provider},
		{Label: "release", Text: fmt.Sprintf("%s, in place of %s", d.Release, cmp.Or(d.Previous, "none"))},
		{Label: "restart", Text: d.Plan.Restart},
		{Label: "public", Text: strings.Join(p.service.Public, ", ")},
	}
	if p.archive != nil {
		details = append(details, approval.Detail{Label: "files", Text: fmt.Sprintf("%d, with %v", p.archive.files, units.Size(p.archive.bytes))})
	}
	return append(details, approval.Detail{Label: "plan", Text: d.Plan.SHA256})
}

func planToAsk() engine.Plan {
	return engine.Plan{Effect: engine.Reads, Classes: []capability.Class{capability.ReadOnly}, MendsService: true}
}

func readService(ctx context.Context, session *engine.Session) (lane.Service, error) {
	platform, _ := session.Platform()
	return platform.Service(ctx)
}

func checkIdle(s lane.Service, app App, target string) error {
	if id := underWay(s); id != "" {
		return fault.New(report.DeployLocked, fault.Ours("releases %s %s", app.Name, target), "the deployment %s is under way", id)
	}
	return nil
}

// hostedPlanning makes one platform's plan, and changes nothing.
type hostedPlanning struct{ planning }

func (p hostedPlanning) Plan(_ context.Context, j *engine.Job) (engine.Plan, error) {
	if ruling := j.Target().Manifest.Permits(hostedClasses...); ruling.Decision == capability.Deny {
		return planToAsk(), fault.New(report.PolicyDenied, fault.Ours("set %s %s", j.Name(), "manifest."+ruling.Axis+"="+ruling.Needs),
			"%s needs %s, but the manifest says %s = %s", p.App.Name, ruling.Class, ruling.Axis, ruling.Value)
	}
	return planToAsk(), p.unfit
}

func (p hostedPlanning) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	keepFindings(j)
	service, err := readService(ctx, session)
	if err := cmp.Or(err, checkIdle(service, p.App, j.Name())); err != nil {
		return err
	}
	made := hostedPlan{app: p.App, target: j.Name(), identity: *j.Result.Identity, service: service}
	if p.Rollback == nil {
		made.archive, err = p.packed()
	} else {
		err = made.planRollback(p.Rollback.To)
	}
	if err != nil {
		return err
	}
	p.addPlan(j.Name(), made)
	j.Result.Deploy = made.describe()
	j.Result.Deploy.Outcome = report.OutcomePlanned
	if made.isUnchanged() {
		j.Result.Deploy.Outcome = report.OutcomeUnchanged
	}
	return nil
}

func (p *hostedPlan) planRollback(to string) error {
	p.to = cmp.Or(to, beforeLive(p.service))
	releases := fault.Ours("releases %s %s", p.app.Name, p.target)
	if p.to == "" {
		return fault.New(report.PolicyDenied, releases, "%s has no earlier deployment that %s can roll back to", p.app.Name, p.service.Provider)
	}
	if !find(p.service, p.to).CanRollBack && !p.isUnchanged() {
		return fault.New(report.PolicyDenied, releases, "%s is not among the deployments that %s can roll back to", p.to, p.service.Provider)
	}
	return nil
}

// hostedListing is releases, for a platform.
type hostedListing struct{ listing }

func (hostedListing) Plan(context.Context, *engine.Job) (engine.Plan, error) { return planToAsk(), nil }

func (l hostedListing) Execute(ctx context.Context, j *engine.Job, session *engine.Session) error {
	s, err := readService(ctx, session)
	if err != nil {
		return err
	}
	j.Result.Deploy = &report.Deploy{App: l.app.Name, Release: s.Live, Previous: beforeLive(s), Live: s.Live, Kept: kept(s)}
	if id := underWay(s); id != "" {
		j.AddChecks(fault.Warned("lock", fault.Ours("releases %s %s", l.app.Name, j.Name()), "the deployment %s is under way", id))
	}
	if live := find(s, s.Live); s.Live != "" && live.State != lane.StateServing {
		j.AddChecks(fault.Warned("health", fault.Ours("doctor %s", j.Name()), "the live deployment is %s", live.Status))
	}
	return nil
}
