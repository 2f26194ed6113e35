package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A plan is what one target would be told, be it a host or a platform. The change that follows is bound to it.
type plan struct {
	app      App
	target   string
	identity report.Identity
	// definition is the target's file, as it was when the plan was made.
	definition  targets.Target
	preapproved bool      // by a standing approval
	onHost      *hostPlan // nil for a platform
	archive     *archive  // nil for a rollback

	// found has the release to switch to, the one that it replaces, and what else the target has.
	found report.Deploy
	// terms say what would happen. The archive's figures and the way back are added to them.
	terms report.DeployPlan
	// address names the target in a line, and place names it in an approval.
	address string
	place   []approval.Detail
	risk    string

	unchanged, uploads, opensNewPort bool

	// change has the probes and the classes of the switch.
	change engine.Plan
	// checkManifest refuses a target whose manifest does not allow the switch.
	checkManifest func(targets.Target) error
	// begin prepares the switch on an open session.
	begin func(*step) switcher
}

// describe is the plan as a report shows it.
func (p *plan) describe() *report.Deploy {
	shown, terms := p.found, p.terms
	shown.App, shown.Plan = p.app.Name, &terms
	if shown.Previous != "" && shown.Previous != shown.Release {
		terms.WayBack = new(fault.Ours("rollback %s %s --to %s --apply --doctor", p.app.Name, p.target, shown.Previous))
	}
	terms.NeedsApproval = !p.unchanged && (!p.preapproved || p.opensNewPort)
	if a := p.archive; a != nil {
		terms.ArchiveSHA256, terms.Files, terms.Bytes = a.sha256, a.files, a.bytes
		terms.Contents, terms.LeftOut = a.contents(), excerpt.Items(a.leftOut, 200)
		terms.Included = excerpt.Items(a.included, 200)
	}
	return &shown
}

// present puts the plan in a result. Of several joined obstacles, each becomes a failed check, and the
// error that it returns has the code and the next command of the first.
func (p *plan) present(result *report.Result, err error) error {
	result.Deploy = new(p.found)
	result.Deploy.App = p.app.Name
	if p.terms.SHA256 != "" {
		result.Deploy = p.describe()
	}
	obstacles := flatten(err)
	if len(obstacles) > 1 {
		for _, obstacle := range obstacles {
			result.Checks = append(result.Checks, fault.Failed("obstacle", obstacle.Next, "%s", obstacle.Message))
		}
		obstacles[0].Message = fmt.Sprintf("%d things stop it. The first: %s", len(obstacles), obstacles[0].Message)
	}
	switch {
	case err != nil:
		result.Deploy.Outcome = outcomeBeforeSwitch(obstacles[0])
		return obstacles[0]
	case p.unchanged:
		result.Deploy.Outcome = report.OutcomeUnchanged
	default:
		result.Deploy.Outcome = report.OutcomePlanned
	}
	return nil
}

func flatten(err error) []*report.Error {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		if err == nil {
			return nil
		}
		return []*report.Error{fault.From(err)}
	}
	var all []*report.Error
	for _, part := range joined.Unwrap() {
		all = append(all, flatten(part)...)
	}
	return all
}

func (p *plan) replacement() string {
	d := p.found
	return outcome.CleanLine(d.Named(d.Release) + ", in place of " + d.Named(d.Previous))
}

// details are the lines that a person approves.
func (p *plan) details() []approval.Detail {
	details := slices.Clone(p.place)
	add := func(label, text string) { details = append(details, approval.Detail{Label: label, Text: text}) }
	add("release", p.replacement())
	add("restart", p.terms.Restart)
	if domains := p.terms.PublicDomains; len(domains) > 0 {
		add("public", strings.Join(domains, ", "))
	}
	if p.archive != nil {
		add("files", fmt.Sprintf("%d, with %v", p.archive.files, units.Size(p.archive.bytes)))
	}
	if ports := p.terms.PublicPorts; len(ports) > 0 {
		add("public", fmt.Sprint("ports ", ports))
	}
	if p.archive != nil && len(p.archive.included) > 0 {
		add("secrets", excerpt.List(p.archive.included, 20))
	}
	if shared := p.terms.Shared; len(shared) > 0 {
		add("shared", strings.Join(shared, ", "))
	}
	add("plan", p.terms.SHA256)
	return details
}

// summary is the plan in one line, for a fleet's question.
func (p *plan) summary() string {
	line := fmt.Sprintf("%s (%s): %s", p.target, p.address, p.replacement())
	if p.opensNewPort {
		line += fmt.Sprint(", with the public ports ", p.terms.PublicPorts)
	}
	return line
}

// checkWayBack refuses a rollback to nothing, or to a release that the target can't start again.
func (p *plan) checkWayBack(to string, isKept bool) error {
	releases := fault.Ours("releases %s %s", p.app.Name, p.target)
	if to == "" {
		return fault.New(report.PolicyDenied, releases, "%s has no earlier good release here", p.app.Name)
	}
	if !isKept {
		return fault.New(report.PolicyDenied, releases, "%s is not among the good releases that are kept here", to)
	}
	return nil
}

// checkClasses lets a dry run refuse all that the change would.
func checkClasses(target targets.Target, app App, classes []capability.Class) []error {
	var refusals []error
	for _, class := range classes {
		if ruling := target.Manifest.Permits(class); ruling.Decision == capability.Deny {
			refusals = append(refusals, fault.New(report.PolicyDenied, widen(target, ruling.Axis, ruling.Needs),
				"%s %s, but the manifest says %s = %s", app.Name, describeNeed(class), ruling.Axis, ruling.Value))
		}
	}
	return refusals
}

func describeNeed(class capability.Class) string {
	switch class {
	case capability.Deploy:
		return "runs on the target with its network"
	case capability.PublicInbound:
		return "opens a public port"
	case capability.SecretAccess:
		return "is sent with the secret files that --include names"
	}
	return "needs " + string(class)
}

func withSecrets(classes []capability.Class, includesSecrets bool) []capability.Class {
	if includesSecrets {
		return append(slices.Clip(classes), capability.SecretAccess)
	}
	return classes
}

func describeSecrets(includesSecrets bool) string {
	if includesSecrets {
		return "the secret files that --include names are sent"
	}
	return "no secret is sent"
}

func widen(target targets.Target, axis, value string) report.Next {
	return fault.Ours("set %s %s", target.Name, "manifest."+axis+"="+value)
}
