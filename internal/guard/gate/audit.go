package gate

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// This file writes verdicts to the audit log, and reads their settings back.

// redacted is the call's own arguments, fit to hash or to show to the judge.
func (r Request) redacted() Request {
	return Request{
		Tool:     r.Tool,
		Command:  redact.String(r.Command),
		Path:     redact.String(r.Path),
		Bytes:    r.Bytes,
		URL:      redact.String(r.URL),
		Method:   redact.String(r.Method),
		Language: redact.String(r.Language),
		Source:   redact.String(r.Source),
	}
}

// record audits a call that is, or would have been, stopped. One that can't be audited is denied.
func (g *Gate) record(request Request, v Verdict) Verdict {
	if cmp.Or(v.Shadow, v.Decision) == capability.Allow && !request.ask().allowed {
		return v
	}
	arguments, _ := json.Marshal(request.redacted())
	sum := sha256.Sum256(arguments)
	record := audit.Record{
		Actor:   audit.LocalUser(),
		Action:  "gate",
		Run:     redact.String(request.Run),
		Classes: v.Classes,
		Params:  auditParams(request, v),
		Gate: &audit.Gate{
			Policy:    g.policy.SHA256,
			Rule:      v.Rule,
			Arguments: hex.EncodeToString(sum[:]),
			Enforced:  v.Shadow == "",
			Killed:    v.Killed,
		},
	}
	setOutcome(&record, request, v)
	if err := g.log.Append(record); err != nil && v.Rule != rules.Broken.ID {
		return Failed(err)
	}
	return v
}

// setOutcome makes an audit record say what became of a call.
func setOutcome(record *audit.Record, request Request, v Verdict) {
	record.Decision = cmp.Or(v.Shadow, v.Decision)
	switch {
	case v.Shadow != "":
		record.Outcome = "shadowed"
	case request.ask().allowed:
		record.Outcome = "allowed"
	case v.Decision == capability.Ask && request.call != nil:
		record.Outcome = "asked" // the agent does not tell us the person's answer
	default:
		record.Outcome = "refused"
	}
	if request.ask().code != "" {
		record.Code = report.ApprovalRequired
	}
}

// auditParams is the summary of a call in the audit log.
func auditParams(request Request, v Verdict) string {
	params := "tool=" + cmp.Or(request.Tool, toolUnknown)
	for _, s := range v.settings {
		params += " " + s.Key + "=" + strings.ReplaceAll(s.Value, " ", "%20")
	}
	return params
}

// settingsOf reads back what auditParams wrote. A record of an earlier release names only its rule.
func settingsOf(record audit.Record) (settings []Setting) {
	for field := range strings.FieldsSeq(record.Params) {
		key, value, _ := strings.Cut(field, "=")
		if s := (Setting{key, strings.ReplaceAll(value, "%20", " ")}); s.valid() {
			settings = append(settings, s)
		}
	}
	rule := rules.ByID(record.Gate.Rule)
	if settings == nil && record.Decision == capability.Ask && rule != nil && canBeTurnedOff(rule) {
		return []Setting{allowRule(rule)}
	}
	return settings
}
