package engine

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Approve shows a request to a person and, if they agree, signs it with their
// key: that of identityFile, else one of the agent's or the usual files'.
// Without confirm nothing is signed, or an agent could approve its own request
// with the keys of the person whose shell it has.
func (e *Engine) Approve(ctx context.Context, id, identityFile string, confirm Confirm) report.Report {
	rules, err := policy.Load(e.Home)
	if err != nil {
		return outcome.Failure("approve", report.Mutating, err)
	}
	store := e.approvals(rules)
	request, err := store.Read(id)
	if err != nil {
		return outcome.Failure("approve", report.Mutating, err)
	}
	result := report.Result{Target: request.Action.Target, Backend: outcome.CleanLine(request.Action.Manifest.Backend)}
	record := audit.Record{
		Actor: audit.Actor(e.Caller), Target: request.Action.Target, Action: "approve",
		Params: "request=" + id, Decision: capability.Deny,
	}
	key, approver, err := e.agreeingKey(ctx, store, request, identityFile, confirm)
	if err == nil {
		record.Params += " approver=" + approval.Words(approver.String()) + " " + request.Action.Command
		record.Decision, record.Outcome = capability.Allow, audit.Started
		err = e.log.Append(record)
	}
	if err == nil {
		var expires time.Time
		expires, err = store.Sign(request, key)
		if err == nil {
			signed := fault.Passed("approval",
				"signed by %s; it works once, until %s", approver, expires.Format(time.RFC3339))
			result.Checks = append(result.Checks, signed)
		}
	}
	if failure := fault.From(err); failure != nil && failure.Code == report.KeyEncrypted {
		failure.Details = nil // They suggest the keyring, which must not hold an approver's passphrase.
		err = failure
	}
	if err != nil && ctx.Err() != nil {
		err = fault.New(report.Interrupted, fault.Ours("approve %s", id), "interrupted; nothing was signed")
	}
	result = outcome.Finish(result, err)
	record.Outcome = string(result.Status)
	if result.Error != nil {
		record.Code = result.Error.Code
	}
	e.log.Append(record) // The intent is on record already, so a failure here loses nothing.
	return outcome.Report("approve", report.Mutating, result)
}

// agreeingKey returns an approver's key, once its holder has agreed to the request.
func (e *Engine) agreeingKey(
	ctx context.Context, store approval.Store, request approval.Request, identityFile string, confirm Confirm,
) (sshkey.Key, approval.Approver, error) {
	again := fault.Ours("approve %s", request.ID)
	if confirm == nil {
		refusal := fault.New(report.ApprovalRequired, again,
			"only a person at a terminal can approve, and there is none")
		refusal.Details = request.Action.Lines()
		return sshkey.Key{}, approval.Approver{}, refusal
	}
	key, approver, err := e.approverKey(ctx, store.Approvers, identityFile)
	if err != nil {
		return key, approver, err
	}
	agreed, err := confirm(ctx, request.Action.Lines())
	if err == nil && !agreed {
		err = fault.New(report.PolicyDenied, again, "it was not approved; nothing was signed")
	}
	return key, approver, err
}

func (e *Engine) approverKey(
	ctx context.Context, approvers []approval.Approver, identityFile string,
) (sshkey.Key, approval.Approver, error) {
	edit := fault.Edit(e.Home.Path("policy.toml"))
	if len(approvers) == 0 {
		return sshkey.Key{}, approval.Approver{}, fault.New(report.ConfigInvalid, edit,
			`policy.toml names no approver; under [run], `+
				`add the line of each one's .pub file: approvers = ["ssh-ed25519 AAAA… name"]`)
	}
	// The keyring is not asked: with a stored passphrase, we would hold the signing key.
	noKeyring := func(context.Context, string) (string, bool, error) { return "", false, nil }
	ring := sshkey.NewRing(lane.Env{Secret: noKeyring, AskSecret: e.inventory().AskSecret})
	choice, err := ring.Choose(ctx, targets.Target{IdentityFile: identityFile})
	if err != nil && (identityFile != "" || !fault.Is(err, report.KeyMissing)) {
		return sshkey.Key{}, approval.Approver{}, err
	}
	missing := fault.New(report.KeyMissing, fault.OnClient("ssh-add -l"),
		"no key at hand is among run.approvers in policy.toml; "+
			"add an approver's key to ssh-agent, or name its file with -i")
	for _, key := range choice.Keys {
		if approver, ok := approval.Find(approvers, key.PublicKey()); ok {
			return key, approver, nil
		}
		missing.Details = append(missing.Details, "not an approver's: "+key.Origin)
	}
	return sshkey.Key{}, approval.Approver{}, missing
}
