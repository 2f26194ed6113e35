// Package railwaylane checks and deploys services on Railway, through its GraphQL API.
//
// It never asks for a variable's value, and never sends a mutation twice. It runs no probe and
// no command, because Railway's sandboxes can't turn the network off.
//
// This lane has run only against a loopback stand-in for Railway's service.
package railwaylane

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const (
	projectTokenName = "RAILWAY_TOKEN"
	apiTokenName     = "RAILWAY_API_TOKEN"
	usualEndpoint    = "https://backboard.railway.com/graphql/v2"
	// maxPages keeps a doctor well within the free plan's 100 requests an hour.
	maxPages = 10
)

// New returns the Railway lane, to be passed to sparkremote.Open.
func New() lane.Handle {
	return lane.Seal(targets.Railway, func(env lane.Env) lane.Lane { return &railwayLane{env: env, getenv: os.Getenv} })
}

type railwayLane struct {
	env    lane.Env
	getenv func(string) string
}

func (l *railwayLane) Enforces(targets.Target) lane.Traits { return lane.Traits{} }

// Close has nothing to end: targets share no connection.
func (l *railwayLane) Close() {}

type conn struct {
	target   targets.Target
	token    provider.Credential
	endpoint string
	client   *provider.Client

	reach                      report.Check
	environmentName, projectID string
	services                   []service
	chosen                     *service // nil unless the target names one
}

func (l *railwayLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	endpoint, err := provider.URLFrom(l.getenv, "RAILWAY_GRAPHQL_ENDPOINT")
	if err != nil {
		return nil, err
	}
	c := &conn{target: spec.Target, endpoint: cmp.Or(endpoint, usualEndpoint)}
	c.token, err = provider.FindCredential(ctx, l.env, l.getenv, "Railway", projectTokenName, apiTokenName)
	if err != nil {
		return nil, err
	}
	c.client = provider.NewClient("Railway", c.target.Name, c.token.Value)
	// A bad token and a missing right get the same refusal, so we first ask who we are.
	if err = c.identify(ctx); err == nil {
		err = c.readEnvironment(ctx)
	}
	if err != nil {
		c.client.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) identify(ctx context.Context) error {
	identify := c.identifyAPIToken
	if c.token.Name == projectTokenName {
		identify = c.identifyProjectToken
	}
	err := identify(ctx)
	if isNotAuthorized(err) {
		return fault.New(report.AuthRejected, c.token.Repair,
			"Railway does not know %s: it is wrong or revoked. A project's token belongs in %s, and any other in %s",
			c.token.Place, projectTokenName, apiTokenName)
	}
	return err
}

func (c *conn) identifyProjectToken(ctx context.Context) error {
	reply, err := query[struct {
		ProjectToken struct{ EnvironmentID string }
	}](ctx, c, "check the token", projectTokenQuery, variables{})
	if err != nil {
		return err
	}
	switch reached := reply.ProjectToken.EnvironmentID; {
	case reached == "":
		return c.client.Unavailable("Railway's reply named no environment for the token")
	case reached != c.target.Environment && c.isNamedByTarget(ctx, reached):
		return fault.New(report.ConfigInvalid, fault.Ours("set %s %s", c.target.Name, "environment="+reached),
			"environment is the name %q, but must be the id, which is %s", c.target.Environment, reached)
	case reached != c.target.Environment:
		return fault.New(report.AuthRejected, c.token.Repair,
			"%s is good, but it is for the environment with the id %s, and the target names %s",
			c.token.Place, c.client.Quote(reached), c.target.Environment)
	}
	c.reach = fault.Passed("token", "%s is a project token, which reaches only this environment", c.token.Place)
	return nil
}

// isNamedByTarget reports whether the target has an environment's name in place of its id.
func (c *conn) isNamedByTarget(ctx context.Context, id string) bool {
	if !isID(id) {
		return false
	}
	reply, err := query[struct {
		Environment struct{ Name string }
	}](ctx, c, "read the environment", environmentQuery, variables{Environment: id})
	return err == nil && strings.EqualFold(reply.Environment.Name, c.target.Environment)
}

func (c *conn) identifyAPIToken(ctx context.Context) error {
	reach := "an account's token, which reaches all that its owner has"
	_, err := query[struct{}](ctx, c, "check the token", accountQuery, variables{})
	if isNotAuthorized(err) {
		reach = "a workspace's token, which reaches every project in it"
		_, err = query[struct{}](ctx, c, "check the token", workspaceQuery, variables{})
	}
	c.reach = fault.Warned("token", fault.Ours("secret set %s", projectTokenName),
		"%s is %s; a project token would reach only this environment", c.token.Place, reach)
	return err
}

func (c *conn) readEnvironment(ctx context.Context) (err error) {
	type reply struct {
		Environment struct {
			Name, ProjectID  string
			ServiceInstances page[service]
		}
	}
	c.services, err = allPages(c, func(after string) (page[service], error) {
		which := variables{Environment: c.target.Environment, After: after}
		got, err := query[reply](ctx, c, "read the environment", environmentQuery, which)
		c.environmentName, c.projectID = got.Environment.Name, got.Environment.ProjectID
		return got.Environment.ServiceInstances, err
	})
	if err != nil {
		return err
	}
	if !isID(c.projectID) || slices.ContainsFunc(c.services, func(s service) bool { return !isID(s.ServiceID) }) {
		return c.client.Unavailable("Railway's reply has no usable id for the project or for a service")
	}
	return c.chooseService()
}

func (c *conn) chooseService() error {
	var names []string
	for i, s := range c.services {
		names = append(names, s.ServiceName)
		if wanted := c.target.Service; wanted != "" && (wanted == s.ServiceName || wanted == s.ServiceID) {
			c.chosen = &c.services[i]
		}
	}
	if c.chosen == nil && c.target.Service != "" {
		// Only a slip with one reading is corrected, since the next deploy replaces the service that we propose.
		next := fault.OnClient("railway open")
		near := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, likely := nearest.To(c.target.Service, []string{name})
			return !likely
		})
		if len(near) == 1 {
			next = fault.Ours("set %s %s", c.target.Name, "service="+c.client.Quote(near[0]))
		}
		return fault.New(report.ConfigInvalid, next,
			"the environment has no service %q; it has %s",
			c.target.Service, cmp.Or(c.client.Quote(strings.Join(names, ", ")), "none"))
	}
	return nil
}

// Identity changes with the token, and when a name comes to mean another service.
func (c *conn) Identity() report.Identity {
	parts := []string{c.endpoint, c.token.Value, c.projectID, c.target.Environment}
	if c.chosen != nil {
		parts = append(parts, c.chosen.ServiceID)
	}
	return report.Identity{Instance: state.Digest(parts)[:16]}
}

func (c *conn) Checks() []report.Check { return []report.Check{c.reach} }

func (c *conn) Probe(context.Context, probes.Probe, lane.Streams) (lane.Exit, error) {
	why := backend.Of(c.target.Backend).RunsNothing
	return lane.Exit{}, fault.New(report.PolicyDenied, fault.Ours("doctor %s", c.target.Name), "%s", why)
}

func (c *conn) Close(context.Context) error {
	c.client.Close()
	return nil
}
