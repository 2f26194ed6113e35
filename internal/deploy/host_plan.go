package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A hostPlan is a plan, with the host's state before and after it.
type hostPlan struct {
	*plan
	host host
	next hostState
	// includesSecrets is set by --include.
	includesSecrets bool
}

func (hostSite) checkDeploy(target targets.Target, o Options) []error {
	return checkHostManifest(target, o.App, classesOf(o.App.settings(), len(o.Include) > 0))
}

// makePlan leaves a rollback's plan open, since its release depends on the other hosts.
func (hostSite) makePlan(ctx context.Context, j *engine.Job, session *engine.Session, r *rollout, made *plan) error {
	p := &hostPlan{plan: made, includesSecrets: len(r.Include) > 0}
	made.onHost = p
	look := func(checked scope, planned settings) (err error) {
		if p.host, err = inspect(ctx, j, session, r.App, checked, planned); err == nil && p.host.locked {
			return r.App.explainProblem("locked", j.Name())
		}
		if err == nil {
			p.found = p.host.describe()
		}
		return err
	}
	if r.Rollback != nil {
		return look(allReleases, "")
	}
	planned := r.App.settings()
	if err := look(liveRelease, planned); err != nil {
		return err
	}
	var err error
	if p.archive, err = r.sourceFor(j).packed(); err != nil {
		return errors.Join(append([]error{err}, p.obstacles()...)...)
	}
	id := p.archive.id()
	if id != p.host.live && p.host.has(id) {
		if err := look(allReleases, planned); err != nil {
			return err
		}
	}
	if id == p.host.live {
		// Its links stay. Were they forgotten, nothing would warn that the next release lacks them.
		planned = p.host.withLiveShared(planned)
	}
	p.planDeploy(release{id, planned, r.note(p.host.find(id))})
	j.AddChecks(p.warnings()...)
	return errors.Join(p.obstacles()...)
}

func (p *hostPlan) planDeploy(next release, liveElsewhere ...string) {
	p.next = p.host.afterDeploy(next, p.app.Keep, liveElsewhere...)
	p.complete()
}

// complete fills in the plan from the two states.
func (p hostPlan) complete() {
	h, s := p.host, p.release().settings
	p.found = h.describe()
	p.found.Release, p.found.Previous = p.next.live, h.live
	if !p.isUnchanged() {
		p.found.Label = p.release().origin().Label
	}
	p.terms = report.DeployPlan{
		SHA256: p.hash(), Path: p.app.Path, Restart: p.describeRestart(), Health: describeHealth(s),
		PublicPorts: s.publicPorts(), NotUndone: "what the app changes in shared/, in a database or anywhere else",
		Shared: s.shared(), Moves: h.moves, Env: s.tagged(tagVariable), Prunes: p.dropped(true),
	}
	p.address = p.identity.User + "@" + p.identity.Host
	p.place = []approval.Detail{
		{Label: "account", Text: p.address + ", host key " + p.identity.HostKey},
		{Label: "path", Text: p.app.Path},
	}
	p.risk = "runs the release as " + p.identity.User + ", and keeps it on the target; no sudo, and " +
		describeSecrets(p.includesSecrets)
	p.unchanged, p.uploads, p.opensNewPort = p.isUnchanged(), p.lacksRelease(), p.hasNewPort()
	p.change = engine.Plan{Probes: []string{"releases", "deploy"}, Classes: classesOf(s, p.includesSecrets)}
	p.checkManifest = func(target targets.Target) error {
		return cmp.Or(checkHostManifest(target, p.app, p.change.Classes)...)
	}
	p.begin = func(s *step) switcher { return &hostSwitch{step: s, plan: p} }
}

// release is the one that is to be live.
func (p hostPlan) release() release { return p.next.find(p.next.live) }

// lacksRelease is true unless the host has all of the release's files. The live one keeps what the app has changed.
func (p hostPlan) lacksRelease() bool {
	h, id := p.host, p.next.live
	switch {
	case p.archive == nil:
		return false
	case !h.has(id) || len(h.files[id].lost) > 0:
		return true
	case id == h.live:
		// With no list there is only a count, which a shared path spoils.
		return !h.hasList(id) && len(h.find(id).settings.shared()) == 0 && h.liveFileCount < p.archive.files
	}
	return !h.hasList(id) || len(h.files[id].changed) > 0
}

func (p hostPlan) isUnchanged() bool {
	h := p.host
	isSame := p.next.live == h.live && p.release().settings == h.find(h.live).settings && !h.envWasEdited
	isWhole := h.has(h.live) && len(h.files[h.live].lost) == 0 && !p.lacksRelease() && len(h.moves) == 0
	return isSame && isWhole && h.current == h.live && h.down == "" && !h.pending
}

// dropped returns the releases that the next state no longer lists, of those with or without a list of files.
func (p hostPlan) dropped(listed bool) []string {
	return slices.DeleteFunc(p.host.ids(), func(id string) bool {
		return p.next.index(id) >= 0 || !p.host.has(id) || p.host.hasList(id) != listed
	})
}

// hasNewPort is true for a public port that the live release does not have.
func (p hostPlan) hasNewPort() bool {
	open := p.host.find(p.host.live).settings.publicPorts()
	return slices.ContainsFunc(p.release().settings.publicPorts(), func(port int) bool {
		return !slices.Contains(open, port)
	})
}

// hash covers the host key and the account, the state that is replaced, and all that replaces it.
func (p hostPlan) hash() string {
	// An approval must outlast the time of day, which the release's note holds.
	parts := []string{p.app.address(), p.target, state.Digest(p.identity), p.host.digest, p.next.live}
	for _, r := range p.next.good {
		parts = append(parts, r.id, string(r.settings), r.origin().Label)
	}
	if p.archive != nil {
		parts = append(parts, p.archive.sha256)
	}
	return state.Digest(parts)
}

func (p hostPlan) describeRestart() string {
	s := p.release().settings
	switch {
	case p.isUnchanged():
		return "nothing"
	case p.next.live == "":
		return "stops the unproven release, and starts none"
	case s.runner() == runnerNone:
		return "nothing is started; only the link moves"
	case p.host.live == "":
		return fmt.Sprintf("starts %s, with runner %s", s.command(), s.runner())
	}
	return fmt.Sprintf("stops the app and starts %s, with runner %s; it is down meanwhile", s.command(), s.runner())
}

func describeHealth(s settings) string {
	switch {
	case s.healthURL() != "":
		return fmt.Sprintf("%s must answer within %v", s.healthURL(), units.Duration(s.patience()))
	case s.runner() != runnerNone && s != "":
		return "no URL is set, so the app only has to run for a second"
	}
	return "nothing is checked"
}

func classesOf(s settings, includesSecrets bool) []capability.Class {
	classes := []capability.Class{capability.Deploy, capability.WriteWorkspace}
	if len(s.publicPorts()) > 0 {
		classes = append(classes, capability.PublicInbound)
	}
	return withSecrets(classes, includesSecrets)
}

func checkHostManifest(target targets.Target, app App, classes []capability.Class) []error {
	refusals := checkClasses(target, app, classes)
	reach, workspace := target.Manifest.Filesystem, target.Workspace
	inWorkspace := workspace != "" && isWithin(app.Path, workspace)
	if reach != capability.FilesystemHost && (reach == capability.FilesystemTemp || !inWorkspace) {
		refusals = append(refusals, fault.New(report.PolicyDenied, widen(target, "filesystem", "host"),
			"%s writes to %s, but the manifest says filesystem = %s", app.Name, app.Path, reach))
	}
	return refusals
}
