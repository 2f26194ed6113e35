package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A plan is what one host would be told. The change that follows is bound to it.
type plan struct {
	app      App
	target   string
	identity report.Identity
	host     host
	next     hostState
	archive  *archive // nil for a rollback
}

// release is the one that is to be live.
func (p plan) release() release { return p.next.find(p.next.live) }

func (p plan) uploads() bool { return p.archive != nil && !p.host.has(p.next.live) }

func (p plan) isUnchanged() bool {
	h := p.host
	return p.release() == h.find(h.live) && h.has(h.live) && h.current == h.live && h.down == "" && !h.pending
}

// opensNewPort is true for a public port that the live release does not have.
func (p plan) opensNewPort() bool {
	open := p.host.find(p.host.live).settings.publicPorts()
	return slices.ContainsFunc(p.release().settings.publicPorts(), func(port int) bool { return !slices.Contains(open, port) })
}

// hash covers the host key and the account, the state that is replaced, and all that replaces it.
func (p plan) hash() string {
	parts := []string{p.app.address(), p.target, state.Digest(p.identity), p.host.digest, p.next.String()}
	if p.archive != nil {
		parts = append(parts, p.archive.sha256)
	}
	return state.Digest(parts)
}

// planRollback picks the release. After an interrupted deploy, the way back is the last one that passed.
func (p *plan) planRollback(to string) error {
	h := p.host
	switch {
	case to != "":
	case h.pending && h.live == "":
		return nil // The repair alone stops a first release.
	case h.pending:
		to = h.live
	default:
		to = h.before()
	}
	releases := fault.Ours("releases %s %s", p.app.Name, p.target)
	if to == "" {
		return fault.New(report.PolicyDenied, releases, "%s has no earlier good release here", p.app.Name)
	}
	if !h.has(to) {
		return fault.New(report.PolicyDenied, releases, "%s is not among the good releases that are kept here", to)
	}
	p.next = hostState{to, h.good}
	return nil
}

// checkRoom refuses what is sure to fail on the host.
func (p plan) checkRoom() error {
	if p.host.unwritable {
		return p.app.explainProblem("write", p.target)
	}
	if p.uploads() && p.host.freeBytes >= 0 && p.host.freeBytes < p.archive.bytes {
		return fault.New(report.DeployNotStarted, fault.OnTarget("df -h"),
			"the release needs %v, but the disk of %s has %v of free space", units.Size(p.archive.bytes), p.app.Path, units.Size(p.host.freeBytes))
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

// checkManifest lets a dry run refuse what the change would.
func checkManifest(target targets.Target, app App, s settings) error {
	widen := func(axis, value string) report.Next {
		return fault.Ours("set %s %s", target.Name, "manifest."+axis+"="+value)
	}
	if ruling := target.Manifest.Permits(classesOf(s)...); ruling.Decision == capability.Deny {
		return fault.New(report.PolicyDenied, widen(ruling.Axis, ruling.Needs),
			"%s needs %s, but the manifest says %s = %s", app.Name, ruling.Class, ruling.Axis, ruling.Value)
	}
	reach := target.Manifest.Filesystem
	inWorkspace := target.Workspace != "" && strings.HasPrefix(app.Path+"/", strings.TrimSuffix(target.Workspace, "/")+"/")
	if reach != capability.FilesystemHost && (reach == capability.FilesystemTemp || !inWorkspace) {
		return fault.New(report.PolicyDenied, widen("filesystem", "host"), "%s writes to %s, but the manifest says filesystem = %s", app.Name, app.Path, reach)
	}
	return nil
}

// describe is the plan as a report shows it.
func (p plan) describe() *report.Deploy {
	h, s := p.host, p.release().settings
	shown := &report.DeployPlan{
		SHA256: p.hash(), Path: p.app.Path, Restart: p.describeRestart(), Health: describeHealth(s), PublicPorts: s.publicPorts(),
		NotUndone: "what the app changes in shared/, in a database or anywhere else",
	}
	if h.live != "" && h.live != p.next.live {
		shown.WayBack = new(fault.Ours("rollback %s %s --to %s --apply --doctor", p.app.Name, p.target, h.live))
	}
	if a := p.archive; a != nil {
		shown.ArchiveSHA256, shown.Files, shown.Bytes = a.sha256, a.files, a.bytes
		shown.Contents, shown.LeftOut = a.contents(), excerpt.Items(a.leftOut, 200)
	}
	return &report.Deploy{
		App: p.app.Name, Release: p.next.live, Previous: h.live, Live: h.current, Kept: h.ids(), Interrupted: h.isInterrupted(), Plan: shown,
	}
}

func (p plan) describeRestart() string {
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

// details are the lines that a person approves.
func (p plan) details() []approval.Detail {
	d := p.describe()
	details := []approval.Detail{
		{Label: "account", Text: fmt.Sprintf("%s@%s, host key %s", p.identity.User, p.identity.Host, p.identity.HostKey)},
		{Label: "path", Text: p.app.Path},
		{Label: "release", Text: fmt.Sprintf("%s, in place of %s", d.Release, cmp.Or(d.Previous, "none"))},
		{Label: "restart", Text: d.Plan.Restart},
	}
	if p.archive != nil {
		details = append(details, approval.Detail{Label: "files", Text: fmt.Sprintf("%d, with %v", p.archive.files, units.Size(p.archive.bytes))})
	}
	if ports := d.Plan.PublicPorts; len(ports) > 0 {
		details = append(details, approval.Detail{Label: "public", Text: fmt.Sprint("ports ", ports)})
	}
	return append(details, approval.Detail{Label: "plan", Text: d.Plan.SHA256})
}

// summary is the plan in one line, for a fleet's question.
func (p plan) summary() string {
	line := fmt.Sprintf("%s (%s@%s): %s, in place of %s", p.target, p.identity.User, p.identity.Host, p.next.live, cmp.Or(p.host.live, "none"))
	if p.opensNewPort() {
		line += fmt.Sprint(", with the public ports ", p.release().settings.publicPorts())
	}
	return line
}
