package modallane

import (
	"cmp"
	"context"
	"slices"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/report"
)

// An environment is the one in which the target's names are looked up.
type environment struct {
	name string // empty if it is the default, and Modal did not name that
	// listed is what Modal's list says of it. It is nil if the list gave nothing, and listErr may then say why.
	listed  *pb.EnvironmentListItem
	listErr error
	apps    modal.EnvironmentAppsService // nil if the SDK gave no handle
}

// environments are those that the token can see.
type environments struct {
	items   []*pb.EnvironmentListItem
	handles map[string]*modal.Environment
	err     error
}

func (c *conn) listEnvironments(ctx context.Context) environments {
	visible := environments{handles: map[string]*modal.Environment{}}
	ctx = watching(ctx, func(reply *pb.EnvironmentListResponse) { visible.items = reply.GetItems() })
	handles, err := collect(c.client.Environments.Objects.List(ctx))
	for _, handle := range handles {
		visible.handles[handle.Name] = handle
	}
	visible.items = slices.DeleteFunc(visible.items, func(item *pb.EnvironmentListItem) bool {
		return item.GetEffectiveRole() == pb.EnvironmentRole_ENVIRONMENT_ROLE_NO_ACCESS
	})
	visible.err = err
	return visible
}

// findEnvironment is needed because a missing environment reads as a missing app.
func (c *conn) findEnvironment(ctx context.Context) (environment, error) {
	if c.account.environment == "" {
		// The SDK's method refuses the empty name, by which its own image builder asks for the default.
		reply, err := c.client.raw().EnvironmentGetOrCreate(ctx, &pb.EnvironmentGetOrCreateRequest{})
		return environment{name: reply.GetMetadata().GetName()}, err
	}
	handle, err := c.client.Environments.FromName(ctx, c.account.environment, nil)
	if err != nil {
		return environment{}, err
	}
	return environment{name: cmp.Or(handle.Name, c.account.environment), apps: handle.Apps}, nil
}

// enterEnvironment refuses one that the token can't see, since every name in it would look absent.
func (c *conn) enterEnvironment(ctx context.Context, found environment, err error, visible environments) error {
	isRefused := is[modal.NotFoundError](err) || is[modal.InvalidError](err) || hasCode(err, codes.NotFound) ||
		hasCode(err, codes.InvalidArgument) || hasCode(err, codes.PermissionDenied)
	if isRefused {
		return c.unseenEnvironment(c.account.environment, visible)
	}
	if err != nil {
		return c.explain(ctx, "look up the environment", err)
	}
	for _, item := range visible.items {
		if item.GetName() == found.name || (found.name == "" && item.GetDefault()) {
			found.name, found.listed, found.apps = item.GetName(), item, visible.handles[item.GetName()].Apps
		}
	}
	if found.listed == nil && found.name != "" && visible.err == nil {
		return c.unseenEnvironment(found.name, visible)
	}
	found.listErr = visible.err
	c.environment = found
	return nil
}

func (c *conn) unseenEnvironment(name string, visible environments) error {
	var others []string
	for _, item := range visible.items {
		others = append(others, c.account.quote(item.GetName()))
	}
	// Only a slip is corrected. Any other environment could be READY while the one that was meant is not.
	next := fault.OnClient("modal environment list")
	if meant, likely := nearest.To(name, others); likely || (c.account.environment == "" && len(others) == 1) {
		next = fault.Ours("set %s %s", c.target.Name, "environment="+meant)
	}
	failure := fault.New(report.ConfigInvalid, next,
		"the token is good, but it can see no environment %q (named by %s): there is none, or it has no access",
		name, c.environmentOrigin())
	if c.account.environment == "" {
		failure.Message = "the token is good, but it can't see the workspace's default environment"
	}
	switch {
	case len(others) > 0:
		failure.Details = []string{"it can see " + excerpt.List(others, 10)}
	case visible.err == nil:
		failure.Details = []string{"it can see none at all; give it a role at " + settingsPage}
		failure.Next = fault.Ours("doctor %s", c.target.Name)
	}
	return failure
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

// onlyReads reports whether Modal says that the token may change nothing here.
func (e environment) onlyReads() bool {
	role := e.listed.GetEffectiveRole()
	return role == pb.EnvironmentRole_ENVIRONMENT_ROLE_VIEWER ||
		role == pb.EnvironmentRole_ENVIRONMENT_ROLE_MODAL_ADMINISTERED_OBSERVER
}

// command is one of Modal's own program, for this environment.
func (e environment) command(words string) report.Next {
	if e.name == "" {
		return fault.OnClient("modal " + words)
	}
	return fault.OnClient("modal "+words+" --env %s", e.name)
}
