package engine

import (
	"context"
	"strings"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/store/approval"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// proposal is all that an approval of this run is bound to.
func (r *guardedRun) proposal() approval.Action {
	folder := func(path string) string {
		if path == "" {
			return ""
		}
		return approval.Words(path)
	}
	return approval.Action{
		Target: r.result.Target, Definition: r.receipt(nil).Definition, Manifest: r.spec.Target.Manifest,
		Command: approval.Words(r.argv()...), Workspace: folder(r.Workspace), Apply: r.Apply, Out: folder(r.Out),
		Hosts: r.AllowHosts, Secrets: r.Secrets, Timeout: targets.Duration(r.Timeout).String(), Crossings: r.crossings,
	}
}

// seekApproval finds a signature, or asks, or leaves a request. It spends nothing.
func (r *guardedRun) seekApproval(ctx context.Context) error {
	proposal, store := r.proposal(), r.approvals(r.rules)
	grant, flaws, err := store.Find(proposal)
	if r.grant = grant; grant != nil {
		r.act.params = "request=" + grant.Request + " approver=" + approval.Words(grant.Approver.String()) + " " + r.act.params
	}
	if grant != nil || err != nil {
		return err
	}
	// A person must see all that they agree to, and a request is a file of ours.
	if shown := strings.Join(proposal.Lines(), "\n"); redact.String(shown) != shown {
		return fault.New(report.PolicyDenied, fault.Ours("secret set --help"),
			"this run needs approval, but its command holds what looks like a secret, which is neither shown nor stored; keep that in the keyring and pass it with --secret")
	}
	if r.Confirm != nil && !r.DryRun && !r.rules.Run.SignedOnly {
		return r.askPerson(ctx, proposal)
	}

	var reasons []string
	for _, crossing := range r.crossings {
		reasons = append(reasons, crossing.Capability+" ("+crossing.Reason+")")
	}
	refusal := fault.New(report.ApprovalRequired, r.again(func(o *RunOptions) { o.DryRun = false }), "this run needs approval, since it crosses %s", strings.Join(reasons, " and "))
	if refusal.Details = flaws; r.DryRun {
		return refusal
	}
	if r.outcome.Request, err = store.Leave(proposal); err != nil {
		return err
	}
	refusal.Next = fault.Ours("approve %s", r.outcome.Request)
	refusal.Details = append(refusal.Details, "Once a person has approved the request, give the same command again.")
	if len(store.Approvers) == 0 {
		refusal.Details = append(refusal.Details, "Nobody can sign it until policy.toml has their public key in run.approvers.")
	}
	return refusal
}

func (r *guardedRun) askPerson(ctx context.Context, proposal approval.Action) error {
	// A yes is not asked for only to be wasted.
	if err := r.checkFresh(nil); err != nil {
		return err
	}
	agreed, err := r.Confirm(ctx, proposal.Lines())
	if err != nil {
		return err
	} else if !agreed {
		return fault.New(report.PolicyDenied, r.again(nil), "it was not approved at the terminal. Nothing was run")
	}
	r.act.params = "approver=terminal " + r.act.params
	return nil
}

// spendApproval comes last before the command, so that an earlier failure costs no signature.
func (r *guardedRun) spendApproval() error {
	if r.grant == nil {
		return nil
	}
	spent, err := r.approvals(r.rules).Use(r.grant)
	if err == nil && !spent {
		r.allowed = false
		return fault.New(report.ApprovalRequired, r.again(nil), "the approval %s has just expired, or another run has just used it", r.grant.Request)
	}
	return err
}
