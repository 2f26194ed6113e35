package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// completePlan adds what the plan's probes and its doctor imply. Even a plan that
// is unfit gives the audit log its classes and parameters.
func (j *Job) completePlan(plan Plan) error {
	err := plan.Unfit
	j.doctor = plan.Freshness.Doctor
	if err == nil && j.doctor != nil {
		plan.Probes = appendNew(plan.Probes, j.doctor.Plan.Probes...)
		plan.Classes = appendNew(plan.Classes, j.doctor.Plan.Classes...)
	}
	if why := backend.Of(j.spec.Target.Backend).RunsNothing; why != "" && err == nil && len(plan.Probes) > 0 {
		err = fault.New(report.PolicyDenied, fault.Ours("doctor %s", j.name), "no probe runs here. %s", why)
	}
	plan.Classes = appendNew(nil, plan.Classes...)
	if slices.ContainsFunc(plan.Classes, isChange) || (plan.Effect != Reads && plan.Effect != RemovesLeftovers) {
		plan.Effect = Changes
	}
	for _, id := range plan.Probes {
		probe, found := probes.Lookup(id)
		if !found {
			return fmt.Errorf("the plan names %q, which is no probe", id)
		}
		if needsDoctor(probe) {
			plan.Effect = Changes
		}
		j.Result.Probes = append(j.Result.Probes, report.Probe{ID: id, SHA256: probe.SHA256()})
		plan.Classes = appendNew(plan.Classes, probe.Classes()...)
		plan.Classes = appendNew(plan.Classes, j.traits.Classes...)
	}
	plan.Subject = cmp.Or(plan.Subject, j.batch.command.Name)
	j.plan = plan
	j.params = cmp.Or(plan.Params, j.params)
	return err
}

func appendNew[T comparable](list []T, items ...T) []T {
	list = slices.Clone(list)
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// isChange is true for a class that it does not know.
func isChange(class capability.Class) bool {
	switch class {
	case capability.ReadOnly, capability.RemoteExecute, capability.NetworkRead, capability.SecretAccess,
		capability.MeteredCost:
		return false
	}
	return true
}

// needsDoctor is true for a probe that changes its target. The cleanup probe is
// the one exception, since it removes only what our own dead runs left.
func needsDoctor(probe probes.Probe) bool {
	return probe.ID() != "cleanup" && slices.ContainsFunc(probe.Classes(), isChange)
}

// hearObjections hears every ground for a refusal before it troubles a person.
func (j *Job) hearObjections(ctx context.Context) error {
	var reasons []approval.Reason
	for _, objection := range []Objection{j.plan.First, j.manifestObjection(), j.costObjection(), j.plan.Last} {
		if objection.Refusal != nil {
			return objection.Refusal
		}
		reasons = append(reasons, objection.Reasons...)
	}
	if len(reasons) == 0 {
		return nil
	}
	return j.seekApproval(ctx, reasons)
}

func (j *Job) manifestObjection() Objection {
	if len(j.plan.Classes) == 0 {
		return Objection{Refusal: fault.New(report.PolicyDenied, fault.Ours("version"),
			"%s does not say what it would do; please report this", j.plan.Subject)}
	}
	var objection Objection
	for _, class := range j.plan.Classes {
		ruling := j.spec.Target.Manifest.Permits(class)
		switch ruling.Decision {
		case capability.Allow:
		case capability.Ask:
			text := fmt.Sprintf("with %s = %s, the manifest leaves this to a person", ruling.Axis, ruling.Value)
			reason := approval.Reason{Capability: string(class), Text: text}
			objection.Reasons = append(objection.Reasons, reason)
		default:
			widen := fault.Ours("set %s %s", j.name, "manifest."+ruling.Axis+"="+ruling.Needs)
			return Objection{Refusal: fault.New(report.PolicyDenied, widen,
				"%s needs %s, but the manifest says %s = %s", j.plan.Subject, class, ruling.Axis, ruling.Value)}
		}
	}
	return objection
}

// ceiling is the most that the plan's sandbox can cost.
func (j *Job) ceiling() lane.Ceiling {
	if len(j.plan.Probes) > 0 {
		return cmp.Or(j.traits.ProbeCeiling, j.traits.Ceiling)
	}
	return j.traits.Ceiling
}

func (j *Job) costObjection() Objection {
	limit, ceiling := j.traits.ApprovalAboveUSD, j.ceiling().USD
	if limit == 0 || ceiling <= limit || !slices.Contains(j.plan.Classes, capability.MeteredCost) {
		return Objection{}
	}
	text := fmt.Sprintf("it may cost $%.4f, which is over $%g", ceiling, limit)
	return Objection{Reasons: []approval.Reason{{Capability: string(capability.MeteredCost), Text: text}}}
}

// showPlan tells the observer what is about to happen, from policy data alone.
func (j *Job) showPlan() {
	plan := &report.Plan{
		Workspace:  j.spec.Target.Workspace,
		Classes:    j.plan.Classes,
		Risk:       j.describeRisk(),
		MaxCostUSD: j.ceiling().USD,
	}
	latest, _ := record.Read(j.Home(), j.name)
	plan.LastDoctor = latest.Time
	if workspace := j.plan.Risk.Workspace; workspace != nil {
		plan.Workspace = *workspace
	}
	j.Result.Plan = plan
	j.show(j.batch.engine.Observer.Planned)
}

// describeRisk says in one line what the plan allows.
func (j *Job) describeRisk() string {
	manifest, traits, risk := j.spec.Target.Manifest, j.traits, j.plan.Risk
	if risk.Text != "" {
		return risk.Text
	}
	has := func(class capability.Class) bool { return slices.Contains(j.plan.Classes, class) }
	either := func(risky bool, yes, no string) string {
		if risky {
			return yes
		}
		return no
	}
	usesNetwork := has(capability.NetworkRead) || has(capability.NetworkWrite)
	noSudo := either(manifest.Privilege == capability.PrivilegeRoot, "as root, with no sudo", "no sudo")
	if backend.Of(j.spec.Target.Backend).Isolation.HasSudo {
		noSudo = "can become root"
	}
	ceiling := j.ceiling()
	cost := either(ceiling.USD > 0, fmt.Sprintf("costs at most $%.4f", ceiling.USD), "its cost has no ceiling")
	text := either(traits.Sandbox, "starts a sandbox", "writes a temp folder") + "; " + strings.Join([]string{
		either(usesNetwork, "network "+string(manifest.Network), "no network use"),
		either(has(capability.SecretAccess), "passes a secret", "no secrets"),
		either(has(capability.Privileged), "privileged", noSudo),
		either(has(capability.PublicInbound), "opens a public port", "no public port"),
		cmp.Or(risk.Kept, "nothing kept on the target"),
		either(has(capability.MeteredCost), cost, "no cost"),
	}, ", ")
	if ceiling.Basis != "" {
		text += " (" + ceiling.Basis + ")"
	}
	return strings.Join(append([]string{text}, risk.Also...), "; ")
}
