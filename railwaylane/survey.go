package railwaylane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

// Survey judges the target's service, or every service if it names none. The others are only reported.
func (c *conn) Survey(ctx context.Context) ([]report.Check, error) {
	if len(c.services) == 0 {
		return []report.Check{c.finding(report.Fail, "services",
			"the environment %s has no service", c.environmentName)}, nil
	}
	var checks []report.Check
	var judged []service
	for _, s := range c.services {
		check := c.judgeService(s)
		if c.chosen != nil && s.ServiceID != c.chosen.ServiceID {
			check.Status, check.Next, check.Summary = report.Skip, nil, "not this target's: "+check.Summary
			checks = append(checks, check)
			continue
		}
		judged = append(judged, s)
		checks = append(checks, check)
		for _, domain := range s.Domains.CustomDomains {
			checks = append(checks, c.judgeCertificate(domain))
		}
	}
	inbound, err := c.judgeInbound(ctx, judged)
	if err != nil {
		return checks, err
	}
	names, err := c.variableNames(ctx)
	return append(checks, inbound, names), err
}

// finding is about a service, which a deploy may mend. All of it is Railway's word.
func (c *conn) finding(status report.Status, id, format string, args ...any) report.Check {
	summary := c.client.Quote(fmt.Sprintf(format, args...))
	check := report.Check{ID: c.client.Quote(id), Status: status, Source: report.Client, Summary: summary}
	if status == report.Fail || status == report.Warn {
		check.Declared = true
		check.Next = new(fault.OnClient("railway open"))
	}
	return check
}

func (c *conn) judgeService(s service) report.Check {
	id, latest := "service:"+s.ServiceName, s.LatestDeployment
	live, serves := s.serving()
	if !serves {
		why := "it has never been deployed"
		if len(s.ActiveDeployments) > 0 {
			why = "its deployment is " + s.ActiveDeployments[0].describe(s)
		} else if latest != nil {
			why = "its latest deployment is " + latest.Status
		}
		return c.finding(report.Fail, id, "nothing is seen to serve: %s", why)
	}
	summary := fmt.Sprintf("deployment %.8s is %s", live.ID, live.describe(s))
	isWhole := live.count("RUNNING", "REMOVED", "REMOVING", "SKIPPED") == len(live.Instances)
	switch {
	case latest != nil && latest.ID != live.ID && latest.Status != "SKIPPED" && latest.Status != "REMOVED":
		return c.finding(report.Warn, id, "%s, but the latest, %.8s, is %s", summary, latest.ID, latest.Status)
	case live.isScheduled(s) && live.count("CRASHED") > 0:
		return c.finding(report.Warn, id, "%s, but a run has crashed", summary)
	case live.partlyServes(), live.Status == "SUCCESS" && !live.isScheduled(s) && !isWhole:
		return c.finding(report.Warn, id, "%s", summary)
	}
	return c.finding(report.Pass, id, "%s", summary)
}

// serving finds the deployment that serves. Between its runs, a cron job may not count as active.
func (s service) serving() (deployment, bool) {
	for _, d := range s.ActiveDeployments {
		if d.state(s) == lane.StateServing || d.partlyServes() {
			return d, true
		}
	}
	if latest := s.LatestDeployment; latest != nil && latest.isScheduled(s) {
		return *latest, true
	}
	return deployment{}, false
}

func (c *conn) judgeCertificate(d customDomain) report.Check {
	id := "certificate:" + d.Domain
	switch state := strings.TrimPrefix(d.Status.CertificateStatus, "CERTIFICATE_STATUS_TYPE_"); state {
	case "VALID":
		return c.finding(report.Pass, id, "Railway says that it is valid")
	case "ISSUING", "VALIDATING_OWNERSHIP":
		return c.finding(report.Warn, id, "it is not issued yet: %s", state)
	default:
		return c.finding(report.Fail, id, "it is not valid: %s", cmp.Or(state, "no status"))
	}
}

func (c *conn) judgeInbound(ctx context.Context, services []service) (report.Check, error) {
	type proxy struct {
		Domain    string
		ProxyPort int
	}
	which := variables{Environment: c.target.Environment}
	proxies, err := query[map[string][]proxy](ctx, c, "list TCP proxies", proxiesQuery(services), which)
	if err != nil {
		return report.Check{}, err
	}
	var public []string
	for i, s := range services {
		if proxies[proxiesAlias(i)] == nil {
			return report.Check{}, c.client.Unavailable("Railway's reply left out a service's TCP proxies")
		}
		public = append(public, s.domains()...)
		for _, p := range proxies[proxiesAlias(i)] {
			public = append(public, fmt.Sprintf("tcp://%s:%d", p.Domain, p.ProxyPort))
		}
	}
	listed := c.client.Quote(strings.Join(public, ", "))
	switch allowed := c.target.Manifest.Inbound; {
	case len(public) == 0:
		return fault.Passed("inbound", "no public domain and no TCP proxy"), nil
	case allowed == capability.InboundPublic:
		return fault.Passed("inbound", "public, as the manifest allows: %s", listed), nil
	default:
		truth := "anyone can reach " + listed
		return provider.Contradiction(c.target.Name, "inbound", truth, string(allowed), "public"), nil
	}
}

func (c *conn) variableNames(ctx context.Context) (report.Check, error) {
	type variable struct{ Name, ServiceID string }
	type reply struct {
		Environment struct{ Variables page[variable] }
	}
	all, err := allPages(c, func(after string) (page[variable], error) {
		got, err := query[reply](ctx, c,
			"list the variables' names", variableNamesQuery, variables{Environment: c.target.Environment, After: after})
		return got.Environment.Variables, err
	})
	if isNotAuthorized(err) {
		return c.finding(report.Skip, "variables", "the token may not list their names"), nil
	} else if err != nil {
		return c.finding(report.Skip, "variables", "their names could not be listed"), err
	}
	var names []string
	for _, v := range all {
		if c.chosen == nil || v.ServiceID == "" || v.ServiceID == c.chosen.ServiceID {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return c.finding(report.Pass, "variables",
		"%d by name; no value was asked for (%s)", len(names), cmp.Or(strings.Join(names, ", "), "none")), nil
}
