package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/limits"
	"github.com/spark-remote/spark-remote/internal/net/egress"
	"github.com/spark-remote/spark-remote/internal/store/approval"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// classify works out what the run would do. What it can reach comes from the
// options, and what it means to do from the gate's reading of the command.
func (r *guardedRun) classify(j *job) (err error) {
	r.job, r.outcome.ID, j.result.Run = j, j.spec.RunID, &r.outcome
	if err := r.readOptions(); err != nil {
		return err
	}
	j.act.params = r.summary()
	j.addClasses(capability.RemoteExecute, capability.WriteWorkspace)
	j.addClasses(j.traits.Classes...)
	if !j.traits.Sandbox {
		return fault.New(report.PolicyDenied, fault.Ours("add sandbox --backend local"),
			"run never goes over SSH, which is no sandbox; it needs a local, docker or modal target. Nothing was sent")
	}
	if len(r.hosts) > 0 {
		j.addClasses(capability.NetworkRead, capability.NetworkWrite) // a tunnel hides which
	}
	if len(r.Secrets) > 0 {
		j.addClasses(capability.SecretAccess)
	}
	if r.rules, err = j.policy(); err != nil {
		return err
	}
	return r.consultGate()
}

func (r *guardedRun) amendPlan(plan *report.Plan) {
	plan.Workspace = cleanLine(fault.Tilde(r.Workspace))
	add := func(applies bool, format string, args ...any) {
		if applies {
			plan.Risk += "; " + cleanLine(fmt.Sprintf(format, args...))
		}
	}
	add(len(r.hosts) > 0, "may reach %s", strings.Join(r.AllowHosts, ", "))
	add(r.Apply, "its changes land in the workspace")
	add(r.Out != "", "its artifacts land in %s", fault.Tilde(r.Out))
}

// permit tries every ground for a denial before it troubles a person.
func (r *guardedRun) permit(ctx context.Context, _ *job) error {
	for _, check := range []func() error{r.checkGate, r.checkFolders, r.checkSecrets, r.checkManifest, r.checkEnforceable, r.checkHosts} {
		if err := check(); err != nil {
			return err
		}
	}
	if len(r.crossings) == 0 {
		return nil
	}
	return r.seekApproval(ctx)
}

func (r *guardedRun) cross(name, format string, args ...any) {
	r.crossings = append(r.crossings, approval.Crossing{Capability: name, Reason: fmt.Sprintf(format, args...)})
}

// checkSecrets keeps our own credentials, which share the keyring, out of every lane.
func (r *guardedRun) checkSecrets() error {
	for _, name := range r.Secrets {
		if strings.HasPrefix(strings.ToUpper(name), "MODAL_TOKEN_") {
			return fault.New(report.PolicyDenied, r.again(func(o *RunOptions) { o.Secrets = nil }), "the secret %s is Modal's own token, which never enters a sandbox", name)
		}
	}
	return nil
}

func (r *guardedRun) checkManifest() error {
	target := r.spec.Target
	if r.Workspace != "" && target.Manifest.Filesystem == capability.FilesystemTemp {
		return fault.New(report.PolicyDenied, fault.Ours("set %s manifest.filesystem=workspace", target.Name), "--workspace needs filesystem = workspace, but the manifest says temp")
	}
	for _, class := range r.classes {
		if ruling := target.Manifest.Permits(class); ruling.Decision == capability.Ask {
			r.cross(string(class), "with %s = %s, the manifest leaves this to a person", ruling.Axis, ruling.Value)
		} else if err := refusal(target, "this run", ruling); err != nil {
			return err
		}
	}
	return nil
}

// checkEnforceable refuses a limit that the lane could only observe.
func (r *guardedRun) checkEnforceable() error {
	target := r.spec.Target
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
		if axis.value != axis.unlimited && !slices.Contains(r.traits.Enforced, axis.name) {
			return fault.New(report.PolicyDenied, fault.Ours("set %s %s", target.Name, "manifest."+axis.name+"="+axis.unlimited),
				"the manifest says %s = %s, which the %s backend can't enforce", axis.name, axis.value, target.Backend)
		}
	}
	if lifetime := limits.For(target).Lifetime; r.Timeout > lifetime {
		return fault.New(report.PolicyDenied, r.again(func(o *RunOptions) { o.Timeout = lifetime }),
			"the timeout of %v is longer than the sandbox's lifetime of %v; lower it, or set a longer lifetime", targets.Duration(r.Timeout), targets.Duration(lifetime))
	}
	return nil
}

func (r *guardedRun) egressRules() egress.Rules {
	return egress.Rules{Granted: r.hosts, Named: slices.Concat(r.rules.Run.ToolHosts, r.rules.Run.ModelHosts)}
}

// checkHosts holds each host against one list alone: the providers' if it
// touches that, else the tools'.
func (r *guardedRun) checkHosts() error {
	lists, edit := r.rules.Run, fault.Edit(r.Home.Path("policy.toml"))
	var providers int
	for _, host := range r.hosts {
		if err := r.egressRules().CheckHost(host); err != nil {
			return fault.New(report.PolicyDenied, edit, "--allow-host %v", err)
		}
		switch {
		case lists.ModelHosts.Covers(host):
			providers++
		case lists.ModelHosts.Overlaps(host):
			return fault.New(report.PolicyDenied, edit, "--allow-host %s reaches a model provider's host, and only run.model_hosts can grant that; name it as that list does", host)
		case !lists.ToolHosts.Covers(host) && r.spec.Target.Manifest.Network != capability.NetworkOn:
			r.cross(string(capability.NetworkWrite), "%s is not among run.tool_hosts in policy.toml", host)
		}
	}
	if providers > 0 && providers < len(r.hosts) {
		r.cross(string(capability.NetworkWrite), "one run would reach both a model provider's host and a tool's")
	}
	return nil
}

// longerTimeout is the way forward from a timeout.
func (r *guardedRun) longerTimeout() report.Next {
	longer := min(2*max(r.Timeout, time.Second), 24*time.Hour).Round(time.Second)
	if longer > limits.For(r.spec.Target).Lifetime {
		return fault.Ours("set %s %s", r.result.Target, "lifetime="+targets.Duration(longer).String())
	}
	return r.again(func(o *RunOptions) { o.Timeout = longer })
}
