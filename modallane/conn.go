package modallane

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// appName must never change: sandboxes can be listed only within their app.
const appName = "spark-remote"

// A conn is the cloud.Service of its own Driver.
type conn struct {
	*cloud.Driver
	lane      *modalLane
	target    targets.Target
	runID     string
	account   account
	client    *client
	workspace string
	app       *modal.App // nil while Modal has none of ours

	pastDoctor bool           // a sandbox was wanted
	sandbox    *modal.Sandbox // nil unless Create answered
}

func (l *modalLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	c := &conn{lane: l, target: spec.Target, runID: spec.RunID}
	err := c.open(ctx)
	if err == nil {
		c.Driver = cloud.NewDriver(c, c.provider(), l.env, spec)
		return c, nil
	}
	if c.client != nil {
		c.client.Close()
	}
	failure := fault.From(err)
	if failure.Code != report.Interrupted {
		const optional = "Modal is optional: only targets with the modal backend need it. To do without this one: "
		failure.Details = append(failure.Details, optional+fault.Ours("remove %s", c.target.Name).Command)
	}
	return nil, failure
}

func (c *conn) open(ctx context.Context) (err error) {
	if memory := c.target.Memory; memory != 0 && memory < leastMemory {
		return fault.New(report.ConfigInvalid, fault.Ours("set %s memory=128MiB", c.target.Name),
			"memory is %v, but Modal grants no less than 128 MiB", memory)
	}
	if c.account, err = c.lane.findAccount(ctx, c.target); ctx.Err() != nil {
		return c.explain(ctx, "look for the token", ctx.Err())
	} else if err != nil {
		return err
	}
	if c.client, err = newClient(c.account); err != nil {
		return fault.New(report.ConfigInvalid, c.account.repair,
			"Modal's SDK refused its settings: %s", c.account.quote(err.Error()))
	}
	if err := c.findApp(ctx); c.account.environment == "" && asksForEnvironment(err) {
		return fault.New(report.ConfigInvalid, fault.Ours("set %s environment=main", c.target.Name),
			"Modal wants an environment to be named, and the target names none: %s", c.account.quote(err.Error()))
	} else if err != nil {
		return c.explain(ctx, "check the token", err)
	}
	c.workspace = c.account.quote(c.client.workspace(ctx, min(lane.Remaining(ctx)/4, 5*time.Second)))
	return c.checkEnvironment(ctx)
}

func asksForEnvironment(err error) bool {
	if err == nil {
		return false
	}
	code, said := statusOf(err)
	namesOne := strings.Contains(strings.ToLower(said), "environment")
	return code != codes.Unauthenticated && code != codes.Unavailable && namesOne
}

// findApp is the cheapest call that needs a good token. Not finding is no error.
func (c *conn) findApp(ctx context.Context) (err error) {
	if c.app != nil {
		return nil
	}
	if c.app, err = c.client.Apps.FromName(ctx, appName, nil); is[modal.NotFoundError](err) {
		return nil
	}
	return err
}

// checkEnvironment is needed because a missing one reads as a missing app.
func (c *conn) checkEnvironment(ctx context.Context) error {
	name := c.account.environment
	if name == "" {
		return nil
	}
	_, err := c.client.Environments.FromName(ctx, name, nil)
	if is[modal.NotFoundError](err) || is[modal.InvalidError](err) {
		return fault.New(report.ConfigInvalid, fault.Ours("set %s environment=main", c.target.Name),
			"the token is good, but its Modal workspace has no environment %q (named by %s)",
			name, c.environmentOrigin())
	} else if err != nil {
		return c.explain(ctx, "look up the environment", err)
	}
	return nil
}

func (c *conn) environmentOrigin() string {
	switch {
	case c.target.Environment != "":
		return "the target"
	case c.lane.variable("MODAL_ENVIRONMENT") != "":
		return "MODAL_ENVIRONMENT"
	case c.account.source == "file":
		return c.account.place
	}
	return "Modal's profile"
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func (c *conn) Identity() report.Identity { return report.Identity{Instance: c.account.digest()} }

func (c *conn) Checks() []report.Check {
	service := "Modal"
	if c.account.server != usualServer {
		service = c.account.server
	}
	checks := append([]report.Check{
		fault.Passed("token", "%s accepted the token from %s", service, c.account.place),
		fault.Passed("account",
			"workspace %s, environment %s",
			cmp.Or(c.workspace, "(not reported)"), cmp.Or(c.account.environment, "(its default)")),
	}, c.account.warnings...)
	contradicted := func(axis, truth, declared, value string) {
		checks = append(checks, provider.Contradiction(c.target.Name, axis, truth, declared, value))
	}
	manifest := c.target.Manifest
	if manifest.Privilege != capability.PrivilegeRoot {
		contradicted("privilege",
			"Modal runs everything as uid 0 of its sandbox",
			string(manifest.Privilege), string(capability.PrivilegeRoot))
	}
	if manifest.Cost == capability.CostFreeLocal {
		contradicted("cost",
			"Modal bills each second of a sandbox", string(manifest.Cost), string(capability.CostBoundedCloud))
	}
	return checks
}

func (c *conn) provider() cloud.Provider {
	return cloud.Provider{
		Name: "Modal",
		Credential: cloud.Credential{
			Noun: "token", Variables: []string{idName, secretName}, Secret: c.account.secret,
		},
		UnpackScript: unpackScript,
		TransferTime: c.lane.patience.transfer,
		SettleTime:   c.lane.patience.settle,
		PollEvery:    pollEvery,
	}
}

func (c *conn) Quote(text string) string { return c.account.quote(text) }

func (c *conn) Disconnect() {
	if c.sandbox != nil {
		c.sandbox.Detach()
	}
	c.client.Close()
}
