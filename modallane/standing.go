package modallane

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

const (
	settingsPage = "https://modal.com/settings"
	// expiryNotice is how long before its expiry a token gets a warning.
	expiryNotice = 14 * 24 * time.Hour
)

// A verdict is a check that is put together from several facts. The worst of them decides, and comes first.
type verdict struct {
	id                 string
	failures, warnings []report.Check
	facts, unreported  []string
	measures           []report.Measure
}

func (v *verdict) say(format string, args ...any) {
	v.facts = append(v.facts, fmt.Sprintf(format, args...))
}

func (v *verdict) warn(next report.Next, format string, args ...any) {
	v.warnings = append(v.warnings, fault.Warned(v.id, next, format, args...))
}

func (v *verdict) fail(next report.Next, format string, args ...any) {
	v.failures = append(v.failures, fault.Failed(v.id, next, format, args...))
}

func (v *verdict) skip(what string) { v.unreported = append(v.unreported, what) }

func (v *verdict) measure(name string, value float64) {
	v.measures = append(v.measures, report.Measure{Name: name, Value: value})
}

// check is skipped if its main fact was not seen, and nothing else is wrong.
func (v *verdict) check(sawMainFact bool) report.Check {
	check := fault.Passed(v.id, "")
	if !sawMainFact {
		check.Status = report.Skip
	}
	var parts []string
	for i, finding := range append(v.failures, v.warnings...) {
		if i == 0 {
			check = finding
		}
		parts = append(parts, finding.Summary)
	}
	parts = append(parts, v.facts...)
	if len(v.unreported) > 0 {
		parts = append(parts, "Modal does not report "+strings.Join(v.unreported, ", or "))
	}
	check.Summary, check.Measures = strings.Join(parts, "; "), v.measures
	return check
}

// unanswered skips a fact that Modal does not offer to this token, and warns of one that it failed to give.
func (c *conn) unanswered(v *verdict, what string, err error) {
	switch {
	case err == nil, hasCode(err, codes.Unimplemented):
		v.skip(what)
	case hasCode(err, codes.PermissionDenied):
		v.say("the token may not read %s", what)
	default:
		v.warn(fault.Ours("doctor %s -v", c.target.Name), "%s could not be read: %s", what, c.whyNot(err))
	}
}

// judgeAccount says whether Modal would start anything for this token.
func (c *conn) judgeAccount(now time.Time) report.Check {
	v := &verdict{id: "account"}
	v.say("workspace %s, environment %s",
		cmp.Or(c.account.quote(c.token.GetWorkspaceName()), "(not reported)"),
		cmp.Or(c.account.quote(c.environment.name), "(its default)"))
	listed := c.environment.listed
	if listed == nil {
		c.unanswered(v, "the spend limit, the role and the GPUs in use", c.environment.listErr)
	} else {
		c.judgeSpend(v, listed)
		c.judgeRole(v, listed)
		c.judgeGPUCap(v, listed)
	}
	c.judgeExpiry(v, now)
	return v.check(listed != nil)
}

func (c *conn) judgeSpend(v *verdict, listed *pb.EnvironmentListItem) {
	used, limit := listed.GetCurrentCycleUsage(), listed.GetEffectiveCycleSpendLimit()
	figures := fmt.Sprintf("$%.2f used in this cycle", used)
	if limit > 0 {
		figures = fmt.Sprintf("$%.2f of $%.2f used in this cycle", used, limit)
		v.measure("spend_limit_dollars", limit)
	}
	if limit > 0 || used > 0 {
		v.measure("spend_dollars", used)
	}
	next := fault.OnClient("modal dashboard")
	switch {
	case listed.GetSpendLimitReached():
		v.fail(next, "the spend limit is reached, so Modal starts nothing: %s; raise it at %s", figures, settingsPage)
	case limit > 0 && used >= 0.9*limit:
		v.warn(next, "the spend limit is near: %s", figures)
	case limit > 0 || used > 0:
		v.say("%s", figures)
	default:
		v.skip("the spend")
	}
}

func (c *conn) judgeRole(v *verdict, listed *pb.EnvironmentListItem) {
	switch {
	case c.environment.onlyReads():
		v.warn(c.account.repair, "the token's role may only read, so Modal will refuse a deploy, a smoke and a run")
	case listed.GetEffectiveRole() == pb.EnvironmentRole_ENVIRONMENT_ROLE_CONTRIBUTOR:
		v.say("the token is a contributor")
	default:
		v.skip("the role")
	}
}

func (c *conn) judgeGPUCap(v *verdict, listed *pb.EnvironmentListItem) {
	if !listed.HasMaxConcurrentGpus() {
		v.skip("a cap on GPUs")
		return
	}
	used, most := int(listed.GetCurrentConcurrentGpus()), int(listed.GetMaxConcurrentGpus())
	v.measure("gpus_in_use", float64(used))
	v.measure("gpus_allowed", float64(most))
	wanted, figures := sizeOf(c.target).gpu.Count, fmt.Sprintf("%d of %d GPUs in use", used, most)
	switch next := c.environment.command("container list"); {
	case wanted > most:
		v.fail(fault.Ours("show %s", c.target.Name), "the target asks for %d GPUs, and the cap is %d", wanted, most)
	case most > 0 && used+max(wanted, 1) > most:
		v.warn(next, "%s, so more would wait in a queue", figures)
	default:
		v.say("%s", figures)
	}
}

func (c *conn) judgeExpiry(v *verdict, now time.Time) {
	if c.token.GetExpiresAt().GetSeconds() == 0 {
		v.skip("an expiry of the token")
		return
	}
	expiry := c.token.GetExpiresAt().AsTime()
	left := expiry.Sub(now)
	v.measure("token_left_seconds", left.Round(time.Second).Seconds())
	switch when := expiry.Format("2006-01-02 15:04 UTC"); {
	case left <= 0:
		v.fail(c.account.repair, "the token expired at %s", when)
	case left < expiryNotice:
		v.warn(c.account.repair, "the token expires in %s, at %s", units.About(left), when)
	default:
		v.say("the token expires at %s", when)
	}
}

// judgeNotices passes on the warnings that Modal attached to its replies, if it did.
func (c *conn) judgeNotices() []report.Check {
	v := &verdict{id: "notices"}
	for _, notice := range c.client.notices() {
		v.warn(fault.OnClient("modal dashboard"), "Modal warns: %s", c.account.quote(notice))
	}
	if len(v.warnings) == 0 {
		return nil
	}
	return []report.Check{v.check(true)}
}
