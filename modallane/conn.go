package modallane

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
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
	lane    *modalLane
	target  targets.Target
	runID   string
	account account
	client  *client
	app     *modal.App // nil while Modal has none of ours

	token       *pb.TokenInfoGetResponse // nil if Modal did not say
	environment environment
	rates       rates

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
	// A refusal of the environment shows that the token is good, and readAccount can say more about it.
	appErr := c.findApp(ctx)
	if appErr != nil && !isAboutEnvironment(appErr) {
		return c.explain(ctx, "check the token", appErr)
	}
	if err := c.readAccount(ctx); err != nil || appErr == nil {
		return err
	}
	if c.account.environment == "" {
		return fault.New(report.ConfigInvalid, fault.Ours("set %s environment=main", c.target.Name),
			"Modal wants an environment to be named, and the target names none: %s", c.account.quote(appErr.Error()))
	}
	return c.explain(ctx, "check the token", appErr)
}

// readAccount asks side by side. Only the environment has to answer.
func (c *conn) readAccount(ctx context.Context) error {
	optional, cancel := context.WithTimeout(ctx, min(lane.Remaining(ctx)/4, 5*time.Second))
	defer cancel()
	var calls sync.WaitGroup
	calls.Go(func() { c.token, _ = c.client.raw().TokenInfoGet(optional, &pb.TokenInfoGetRequest{}) })
	calls.Go(func() { c.rates = c.readRates(optional) })
	var visible environments
	calls.Go(func() { visible = c.listEnvironments(optional) })
	found, err := c.findEnvironment(ctx)
	calls.Wait()
	c.lane.plannedRates(c.target.Name) // They must be read before they are replaced.
	if err == nil {
		c.lane.storeRates(c.target.Name, c.rates) // If this fails, checkPrice says so.
	}
	return c.enterEnvironment(ctx, found, err, visible)
}

func isAboutEnvironment(err error) bool {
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
		c.judgeAccount(time.Now()),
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
		UnpackScript:  unpackScript,
		ProbeLifetime: sizeOf(c.target).forProbes().lifetime,
		TransferTime:  c.lane.patience.transfer,
		SettleTime:    c.lane.patience.settle,
		PollEvery:     pollEvery,
	}
}

func (c *conn) Quote(text string) string { return c.account.quote(text) }

func (c *conn) Disconnect() {
	if c.sandbox != nil {
		c.sandbox.Detach()
	}
	c.client.Close()
}
