package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
}

func (hostSite) checkDeploy(target targets.Target, app App) error {
	return checkHostManifest(target, app, app.settings())
}

func (hostSite) makePlan(ctx context.Context, j *engine.Job, session *engine.Session, r *rollout, made *plan) error {
	var planned settings
	if r.Rollback == nil {
		planned = r.App.settings()
	}
	h, err := inspect(ctx, j, session, r.App, planned)
	if err != nil {
		return err
	}
	if h.locked {
		return r.App.explainProblem("locked", j.Name())
	}
	p := hostPlan{plan: made, host: h}
	if r.Rollback == nil {
		if p.archive, err = r.packed(); err != nil {
			return err
		}
		p.next = h.afterDeploy(release{p.archive.id(), planned}, r.App.Keep)
	} else if p.next, err = p.afterRollback(r.Rollback.To); err != nil {
		return err
	}
	p.complete()
	if h.envIsOpen {
		next := fault.OnTarget("chmod 600 %s", r.App.Path+"/"+r.App.EnvFile)
		j.AddChecks(fault.Warned("env_file", next, "every account on the host may read it"))
	}
	if h.down != "" && !h.pending {
		next := r.App.showLog(h.find(h.live).settings, "app.log")
		j.AddChecks(fault.Warned("live", next, "the live release is not healthy: %s", describeFailure(h.down)))
	}
	return cmp.Or(p.checkManifest(j.Target()), p.checkRoom())
}

// afterRollback picks the release. After an interrupted deploy, the way back is the last one that passed.
func (p hostPlan) afterRollback(to string) (hostState, error) {
	h := p.host
	switch {
	case to != "":
	case h.pending && h.live == "":
		return hostState{}, nil // The repair alone stops a first release.
	case h.pending:
		to = h.live
	default:
		to = h.before()
	}
	return hostState{to, h.good}, p.checkWayBack(to, h.has(to))
}

// complete fills in the plan from the two states.
func (p hostPlan) complete() {
	h, s := p.host, p.release().settings
	p.found = report.Deploy{
		Release: p.next.live, Previous: h.live, Live: h.current, Kept: h.ids(), Interrupted: h.isInterrupted(),
	}
	p.terms = report.DeployPlan{
		SHA256: p.hash(), Path: p.app.Path, Restart: p.describeRestart(), Health: describeHealth(s),
		PublicPorts: s.publicPorts(), NotUndone: "what the app changes in shared/, in a database or anywhere else",
	}
	p.address = p.identity.User + "@" + p.identity.Host
	p.place = []approval.Detail{
		{Label: "account", Text: p.address + ", host key " + p.identity.HostKey},
		{Label: "path", Text: p.app.Path},
	}
	p.risk = "runs the release as " + p.identity.User + ", and keeps it on the target; no sudo, and no secret is sent"
	p.unchanged, p.uploads, p.opensNewPort = p.isUnchanged(), p.lacksRelease(), p.hasNewPort()
	p.change = engine.Plan{Probes: []string{"releases", "deploy"}, Classes: classesOf(s)}
	p.checkManifest = func(target targets.Target) error { return checkHostManifest(target, p.app, s) }
	p.begin = func(s *step) switcher { return &hostSwitch{step: s, plan: p} }
}

// release is the one that is to be live.
func (p hostPlan) release() release { return p.next.find(p.next.live) }

func (p hostPlan) lacksRelease() bool { return p.archive != nil && !p.host.has(p.next.live) }

func (p hostPlan) isUnchanged() bool {
	h := p.host
	return p.release() == h.find(h.live) && h.has(h.live) && h.current == h.live && h.down == "" && !h.pending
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
	parts := []string{p.app.address(), p.target, state.Digest(p.identity), p.host.digest, p.next.String()}
	if p.archive != nil {
		parts = append(parts, p.archive.sha256)
	}
	return state.Digest(parts)
}

// checkRoom refuses what is sure to fail on the host.
func (p hostPlan) checkRoom() error {
	if p.host.unwritable {
		return p.app.explainProblem("write", p.target)
	}
	if p.lacksRelease() && p.host.freeBytes >= 0 && p.host.freeBytes < p.archive.bytes {
		return fault.New(report.DeployNotStarted, fault.OnTarget("df -h"),
			"the release needs %v, but the disk of %s has %v of free space",
			units.Size(p.archive.bytes), p.app.Path, units.Size(p.host.freeBytes))
	}
	return nil
}

func classesOf(s settings) []capability.Class {
	classes := []capability.Class{capability.Deploy, capability.WriteWorkspace}
	if len(s.publicPorts()) > 0 {
		classes = append(classes, capability.PublicInbound)
	}
	return classes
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

func checkHostManifest(target targets.Target, app App, s settings) error {
	if err := checkClasses(target, app, classesOf(s)); err != nil {
		return err
	}
	reach, workspace := target.Manifest.Filesystem, target.Workspace
	inWorkspace := workspace != "" && strings.HasPrefix(app.Path+"/", strings.TrimSuffix(workspace, "/")+"/")
	if reach != capability.FilesystemHost && (reach == capability.FilesystemTemp || !inWorkspace) {
		return fault.New(report.PolicyDenied, widen(target, "filesystem", "host"),
			"%s writes to %s, but the manifest says filesystem = %s", app.Name, app.Path, reach)
	}
	return nil
}
