package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// A Confirm shows a person what would happen, and reports whether they agree.
type Confirm func(ctx context.Context, lines []string) (bool, error)

// An Approval says what a person would agree to, and how to ask them.
type Approval struct {
	// Action is what the approval is bound to. The engine fills in the target, its
	// definition, its manifest and the reasons.
	Action approval.Action
	// LazyDetails, if not nil, gives details that are worked out only when an approval is needed.
	LazyDetails func(context.Context) ([]approval.Detail, error)
	// Confirm asks a person now. If it is nil, a request is left for an approver.
	Confirm Confirm
	// Preapproved are the classes that policy.toml has approved for this very action.
	Preapproved []capability.Class
	// Again is the command that tries the same change again.
	Again report.Next
}

func (e *Engine) approvals(rules policy.Policy) approval.Store {
	return approval.Store{
		Home: e.Home, Approvers: rules.Run.Approvers,
		Lifetime: time.Duration(rules.Run.ApprovalLifetime), Now: time.Now,
	}
}

// seekApproval finds a signature, or asks a person, or leaves a request. It spends nothing.
func (j *Job) seekApproval(ctx context.Context, reasons []approval.Reason) error {
	asking := j.plan.Approval
	if asking == nil || j.plan.Effect != Changes {
		return fault.New(report.PolicyDenied, fault.Ours("show %s", j.name),
			"%s needs approval for %s, and has no way to get it", j.plan.Subject, listReasons(reasons))
	}
	needsPerson := func(reason approval.Reason) bool {
		return !slices.Contains(asking.Preapproved, capability.Class(reason.Capability))
	}
	if !slices.ContainsFunc(reasons, needsPerson) {
		j.params = "approver=policy " + j.params
		return nil
	}
	proposal := asking.Action
	proposal.Target = j.name
	proposal.Definition = j.Receipt(nil).Definition
	proposal.Manifest = j.spec.Target.Manifest
	proposal.Reasons = reasons
	if asking.LazyDetails != nil {
		details, err := asking.LazyDetails(ctx)
		if err != nil {
			return err
		}
		proposal.Details = slices.Concat(proposal.Details, details)
	}

	store := j.batch.engine.approvals(j.Policy())
	grant, flaws, err := store.Find(proposal)
	if err != nil {
		return err
	}
	if grant != nil {
		j.grant = grant
		j.params = "request=" + grant.Request + " approver=" + approval.Words(grant.Approver.String()) + " " + j.params
		return nil
	}
	// A person must see all that they agree to, and a request is stored in a file of ours.
	if shown := strings.Join(proposal.Lines(), "\n"); redact.String(shown) != shown {
		return fault.New(report.PolicyDenied, fault.Ours("secret set --help"),
			"%s needs approval, but its command holds what looks like a secret, which is neither shown nor stored; "+
				"keep that in the keyring and pass it with --secret", j.plan.Subject)
	}
	if asking.Confirm != nil && j.mayExecute() && !j.Policy().Run.SignedOnly {
		return j.askPerson(ctx, proposal)
	}
	return j.leaveRequest(store, proposal, flaws)
}

func listReasons(reasons []approval.Reason) string {
	var texts []string
	for _, reason := range reasons {
		texts = append(texts, reason.Capability+" ("+reason.Text+")")
	}
	return strings.Join(texts, " and ")
}

// leaveRequest always refuses the job. A dry run leaves no request.
func (j *Job) leaveRequest(store approval.Store, proposal approval.Action, flaws []string) error {
	refusal := fault.New(report.ApprovalRequired, j.plan.Approval.Again,
		"%s needs a person's approval for %s", j.plan.Subject, listReasons(proposal.Reasons))
	refusal.Details = flaws
	if !j.mayExecute() {
		return refusal
	}
	request, err := store.Leave(proposal)
	if err != nil {
		return err
	}
	j.request = request
	refusal.Next = fault.Ours("approve %s", request)
	refusal.Details = append(refusal.Details, "Once a person has approved the request, give the same command again.")
	if len(store.Approvers) == 0 {
		refusal.Details = append(refusal.Details,
			"Nobody can sign it until policy.toml has their public key in run.approvers.")
	}
	return refusal
}

func (j *Job) askPerson(ctx context.Context, proposal approval.Action) error {
	// Nobody is asked about a change that a stale doctor would stop anyway.
	if j.doctor == nil {
		if err := j.checkFresh(nil); err != nil {
			return err
		}
	}
	agreed, err := j.plan.Approval.Confirm(ctx, proposal.Lines())
	if err != nil {
		return err
	}
	if !agreed {
		return fault.New(report.PolicyDenied, j.plan.Approval.Again,
			"it was not approved at the terminal. Nothing was run")
	}
	if err := j.checkUnchanged(); err != nil {
		return err
	}
	j.params = "approver=terminal " + j.params
	return nil
}

// checkUnchanged reads the policy and the target again, since a question can wait for hours.
func (j *Job) checkUnchanged() error {
	now := j.batch.engine.newBatch(Command{})
	defer now.config.Close()
	if err := now.loadPolicy(); err != nil {
		return err
	}
	resolved, err := now.resolve(j.name)
	if err != nil {
		return err
	}
	var changed string
	switch {
	case now.policy.SHA256 != j.Policy().SHA256:
		changed = "policy.toml"
	case resolved.Digest() != j.Receipt(nil).Definition, resolved.Target.Manifest != j.spec.Target.Manifest:
		changed = "the target or its manifest"
	default:
		return nil
	}
	return fault.New(report.PolicyDenied, j.plan.Approval.Again,
		"%s changed while the question waited. Nothing was run", changed)
}

// spendApproval uses up the job's signature, if it has one that is not spent yet.
func (j *Job) spendApproval() error {
	if j.grant == nil {
		return nil
	}
	spent, err := j.batch.engine.approvals(j.Policy()).Use(j.grant)
	if err != nil {
		return err
	}
	if !spent {
		j.allowed = false
		return fault.New(report.ApprovalRequired, j.plan.Approval.Again,
			"the approval %s has just expired, or another run has just used it", j.grant.Request)
	}
	j.grant = nil
	return nil
}
