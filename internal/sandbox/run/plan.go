package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/sandbox/egress"
	"github.com/spark-remote/spark-remote/report"
)

// plan works out what the run would do. What it can reach comes from the options,
// and what it means to do from the gate's reading of the command.
func (r *guardedRun) plan(j *engine.Job) (engine.Plan, error) {
	r.job = j
	r.report.ID = j.RunID()
	j.Result.Run = &r.report
	if err := r.readOptions(); err != nil {
		return engine.Plan{}, err
	}
	plan := engine.Plan{Subject: "this run", Params: r.summary()}
	plan.Classes = append([]capability.Class{
		capability.RemoteExecute, capability.WriteWorkspace,
	}, j.Traits().Classes...)
	if why := backend.Of(j.Target().Backend).RunsNothing; why != "" {
		return plan, fault.New(report.PolicyDenied, fault.Ours("add sandbox --backend local"), "%s", why)
	}
	if !j.Traits().Sandbox {
		return plan, fault.New(report.PolicyDenied, fault.Ours("add sandbox --backend local"),
			"run never goes over SSH, which is no sandbox; "+
				"it needs a sandbox target, such as a local one. Nothing was sent")
	}
	if len(r.hosts) > 0 {
		// We can't see which of the two happens inside a tunnel.
		plan.Classes = append(plan.Classes, capability.NetworkRead, capability.NetworkWrite)
	}
	if r.seesSecrets() {
		plan.Classes = append(plan.Classes, capability.SecretAccess)
	}
	var err error
	if r.mounts, err = mounts.Resolve(j.Home(), j.Target()); err != nil {
		return plan, err
	}
	if err := r.consultGate(); err != nil {
		return plan, err
	}
	plan.Classes = append(plan.Classes, r.verdict.Classes...)
	if r.verdict.Decision != capability.Allow {
		plan.Params = "rule=" + r.verdict.Rule + " " + plan.Params
	}
	plan.Risk = r.risk()
	if r.Doctor {
		plan.Freshness.Doctor = check.NewExamination(j).First()
		plan.Freshness.Doctor.OnlyIfStale = true
	}
	plan.First = r.gateObjection()
	plan.First.Refusal = cmp.Or(plan.First.Refusal, r.checkFolders(),
		r.checkSecrets(), r.checkWorkspaceAllowed(), r.checkCacheAllowed())
	plan.Last = r.hostsObjection()
	plan.Last.Refusal = cmp.Or(r.checkEnforceable(), plan.Last.Refusal)
	plan.Approval = &engine.Approval{
		Action: r.proposal(), Confirm: r.Confirm, Again: r.again(func(o *Options) { o.DryRun = false }),
		LazyDetails: r.describeInputs,
	}
	return plan, nil
}

// proposal is what an approval of this run is bound to, besides the target.
func (o Options) proposal() approval.Action {
	folder := func(path string) string {
		if path == "" {
			return ""
		}
		return approval.Words(path)
	}
	var details []approval.Detail
	add := func(applies bool, label, text string) {
		if applies {
			details = append(details, approval.Detail{Label: label, Text: text})
		}
	}
	add(len(o.SecretEnv) > 0, "secret-env", strings.Join(o.SecretEnv, ", "))
	add(len(o.Include) > 0, "include", approval.Words(o.Include...))
	add(len(o.Env) > 0, "env", approval.Words(o.Env...))
	add(len(o.Artifacts) > 0, "pull", approval.Words(o.Artifacts...))
	add(o.Overwrite, "overwrite", "earlier artifacts are replaced")
	add(o.Cache, "cache", "it gets what earlier runs left in its home")
	add(o.Stdin != nil, "stdin", "it is passed on")
	return approval.Action{
		Command: approval.Words(o.argv()...), Workspace: folder(o.Workspace), Apply: o.Apply, Out: folder(o.Out),
		Hosts: o.AllowHosts, Secrets: o.Secrets, Timeout: units.Duration(o.Timeout).String(), Details: details,
	}
}

func (r *guardedRun) risk() engine.Risk {
	risk := engine.Risk{Workspace: new(outcome.CleanLine(fault.Tilde(r.Workspace)))}
	add := func(applies bool, format string, args ...any) {
		if applies {
			risk.Also = append(risk.Also, outcome.CleanLine(fmt.Sprintf(format, args...)))
		}
	}
	if r.Cache {
		risk.Kept = "its home is kept"
	}
	add(len(r.mounts) > 0, "reads %s", strings.Join(r.job.Target().Mounts, ", "))
	add(len(r.hosts) > 0, "may reach %s", strings.Join(r.AllowHosts, ", "))
	add(r.Apply, "its changes land in the workspace")
	add(r.Out != "", "its artifacts land in %s", fault.Tilde(r.Out))
	return risk
}

func (r *guardedRun) checkWorkspaceAllowed() error {
	target := r.job.Target()
	if r.Workspace != "" && target.Manifest.Filesystem == capability.FilesystemTemp {
		return fault.New(report.PolicyDenied, fault.Ours("set %s manifest.filesystem=workspace", target.Name),
			"--workspace needs filesystem = workspace, but the manifest says temp")
	}
	for _, mount := range r.mounts {
		if r.Workspace != "" && mounts.Overlap(r.Workspace, mount.Real) {
			return fault.New(report.PolicyDenied, fault.Ours("show %s", target.Name),
				"the mount %s overlaps the workspace, "+
					"and would show the files that its copy leaves out; mount another folder", fault.Tilde(mount.Named))
		}
	}
	return nil
}

// checkEnforceable refuses a run whose limits the lane can't enforce.
func (r *guardedRun) checkEnforceable() error {
	target := r.job.Target()
	m := target.Manifest
	for _, axis := range []struct{ name, value, unlimited string }{
		{"filesystem", string(m.Filesystem), string(capability.FilesystemHost)},
		{"network", string(m.Network), string(capability.NetworkOn)},
		{"secrets", string(m.Secrets), string(capability.SecretsHostEnv)},
		{"persistence", string(m.Persistence), string(capability.PersistenceNamedTarget)},
		{"privilege", string(m.Privilege), string(capability.PrivilegeRoot)},
		{"inbound", string(m.Inbound), string(capability.InboundPublic)},
		{"cost", string(m.Cost), string(capability.CostMeteredCloud)},
	} {
		if axis.value != axis.unlimited && !slices.Contains(r.job.Traits().Enforced, axis.name) {
			return fault.New(report.PolicyDenied,
				fault.Ours("set %s %s", target.Name, "manifest."+axis.name+"="+axis.unlimited),
				"the manifest says %s = %s, which the %s backend can't enforce", axis.name, axis.value, target.Backend)
		}
	}
	if len(r.hosts) > 0 && backend.Of(target.Backend).Egress == backend.NoEgress {
		return fault.New(report.PolicyDenied, r.again(func(o *Options) { o.AllowHosts = nil }),
			"the %s backend can't open the network to some hosts only, so it refuses --allow-host", target.Backend)
	}
	if lifetime := limits.For(target).Lifetime; r.Timeout > lifetime {
		return fault.New(report.PolicyDenied, r.again(func(o *Options) { o.Timeout = lifetime }),
			"the timeout of %v is longer than the sandbox's lifetime of %v; lower it, or set a longer lifetime",
			units.Duration(r.Timeout), units.Duration(lifetime))
	}
	return nil
}

func (r *guardedRun) egressRules() egress.Rules {
	lists := r.job.Policy().Run
	return egress.Rules{Granted: r.hosts, Named: slices.Concat(lists.ToolHosts, lists.ModelHosts)}
}

// hostsObjection checks each host against one of the policy's two lists. A host that
// overlaps model_hosts is checked against that list, and any other against tool_hosts.
func (r *guardedRun) hostsObjection() engine.Objection {
	lists, edit := r.job.Policy().Run, fault.Edit(r.job.Home().Path("policy.toml"))
	var providers int
	var objection engine.Objection
	ask := func(text string) {
		reason := approval.Reason{Capability: string(capability.NetworkWrite), Text: text}
		objection.Reasons = append(objection.Reasons, reason)
	}
	for _, host := range r.hosts {
		if err := r.egressRules().CheckHost(host); err != nil {
			return engine.Objection{Refusal: fault.New(report.PolicyDenied, edit, "--allow-host %v", err)}
		}
		switch {
		case lists.ModelHosts.Covers(host):
			providers++
		case lists.ModelHosts.Overlaps(host):
			return engine.Objection{Refusal: fault.New(report.PolicyDenied, edit,
				"--allow-host %s reaches a model provider's host, and only run.model_hosts can grant that; "+
					"name it as that list does", host)}
		case !lists.ToolHosts.Covers(host) && r.job.Target().Manifest.Network != capability.NetworkOn:
			ask(host.String() + " is not among run.tool_hosts in policy.toml")
		}
	}
	if providers > 0 && providers < len(r.hosts) {
		ask("one run would reach both a model provider's host and a tool's")
	}
	return objection
}

// longerTimeout returns the next command after a timeout.
func (r *guardedRun) longerTimeout() report.Next {
	longer := min(2*max(r.Timeout, time.Second), 24*time.Hour).Round(time.Second)
	if longer > limits.For(r.job.Target()).Lifetime {
		return fault.Ours("set %s %s", r.job.Name(), "lifetime="+units.Duration(longer).String())
	}
	return r.again(func(o *Options) { o.Timeout = longer })
}
