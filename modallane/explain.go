package modallane

import (
	"context"
	"errors"
	"fmt"
	"strings"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/report"
)

type statusError interface {
	error
	GRPCStatus() *status.Status
}

// statusOf finds Modal's own code and words under the SDK's wrapping.
func statusOf(err error) (codes.Code, string) {
	if inner, ok := errors.AsType[statusError](err); ok {
		return inner.GRPCStatus().Code(), inner.GRPCStatus().Message()
	}
	if errors.Is(err, context.DeadlineExceeded) || is[modal.ExecTimeoutError](err) {
		return codes.DeadlineExceeded, err.Error()
	}
	return codes.Unknown, err.Error()
}

// explain names the cause of a failed call to Modal's API. The step completes
// "to …". The context comes first, since its end surfaces as any kind of error.
func (c *conn) explain(ctx context.Context, step string, err error) *report.Error {
	command := "doctor %s"
	if c.pastDoctor {
		command = "smoke %s --doctor" // doctor alone does not get this far
	}
	again := fault.Ours(command, c.target.Name)
	code, said := statusOf(err)
	said = c.account.quote(said)
	switch {
	case ctx.Err() != nil && !lane.TimedOut(ctx):
		return fault.New(report.Interrupted, again, "interrupted while trying to %s", step)
	case ctx.Err() != nil, code == codes.DeadlineExceeded:
		return fault.New(report.BackendUnavailable, fault.Ours(command+" --timeout 2m", c.target.Name),
			"Modal is silent: no answer came in time when trying to %s", step)
	case code == codes.Unauthenticated && mentions(said, "expired"):
		return fault.New(report.TokenExpired, c.account.repair,
			"the Modal token from %s has expired; make a new one at %s/tokens: %s", c.account.place, settingsPage, said)
	case mentions(said, "spend limit"):
		return fault.New(report.SpendLimitReached, fault.OnClient("modal dashboard"),
			"the spend limit is reached, so Modal would not %s; raise it at %s: %s", step, settingsPage, said)
	case mentions(said, "payment method"):
		return fault.New(report.PaymentRequired, fault.OnClient("modal dashboard"),
			"the workspace has no card on file, so Modal would not %s; add one at %s: %s", step, settingsPage, said)
	case code == codes.PermissionDenied && c.pastDoctor && c.environment.onlyReads():
		return fault.New(report.RoleReadOnly, c.account.repair,
			"the token from %s may only read in this environment, so Modal would not %s: %s",
			c.account.place, step, said)
	case code == codes.Unauthenticated:
		return fault.New(report.AuthRejected, c.account.repair,
			"Modal rejected the token from %s: %s", c.account.place, said)
	case code == codes.PermissionDenied:
		return fault.New(report.AuthRejected, c.account.repair,
			"Modal does not allow the token from %s to %s: %s", c.account.place, step, said)
	case code == codes.Unavailable:
		return fault.New(report.BackendUnavailable, again,
			"Modal is unreachable at %s, when trying to %s: %s", c.account.server, step, said)
	case code == codes.ResourceExhausted:
		return fault.New(report.BackendUnavailable, again,
			"Modal is throttling this workspace, or it is at a limit, and would not %s: %s", step, said)
	case code == codes.InvalidArgument && len(c.target.Regions) > 0 && mentions(said, "region"):
		return c.refusedSetting("regions", strings.Join(c.target.Regions, ", "), said)
	case code == codes.InvalidArgument && c.target.GPU != "" && mentions(said, "gpu"):
		return c.refusedSetting("gpu", string(c.target.GPU), said)
	case code == codes.InvalidArgument, code == codes.FailedPrecondition, is[modal.RemoteError](err):
		refused := fault.New(report.BackendUnavailable, fault.Ours("show %s", c.target.Name),
			"Modal would not %s: %s", step, said)
		refused.Retriable, refused.NeedsHuman = false, true
		return refused
	}
	return fault.New(report.BackendUnavailable, again, "Modal failed to %s: %s", step, said)
}

// refusedSetting leaves the new value to the user: another region or card is not ours to choose.
func (c *conn) refusedSetting(key, value, said string) *report.Error {
	return fault.New(report.ConfigInvalid, fault.Ours("show %s", c.target.Name),
		"%s is %q, which Modal refuses: %s", key, value, said)
}

func mentions(said, words string) bool { return strings.Contains(strings.ToLower(said), words) }

// explainWorker is explain for the second connection, straight to the machine
// that hosts the sandbox. Our token is not used there.
func (c *conn) explainWorker(ctx context.Context, step string, err error) *report.Error {
	again := fault.Ours("smoke %s --doctor", c.target.Name)
	ended, isEnd := errors.AsType[sandboxEnded](err)
	code, said := statusOf(err)
	switch {
	case isEnd && ended.status == pb.GenericResult_GENERIC_STATUS_TIMEOUT:
		return fault.New(report.ProbeTimeout, cloud.LongerLifetime(c.target.Name, 2*sizeOf(c.target).lifetime),
			"the sandbox reached its lifetime before it could %s", step)
	case isEnd:
		return fault.New(report.BackendUnavailable, again,
			"the sandbox ended before it could %s: %s", step, c.account.quote(ended.Error()))
	case ctx.Err() != nil && !lane.TimedOut(ctx):
		return c.explain(ctx, step, err)
	case ctx.Err() != nil, code == codes.DeadlineExceeded, code == codes.Unavailable:
		failure := fault.New(report.BackendUnavailable, again,
			"the sandbox's worker did not answer when trying to %s: %s", step, c.account.quote(said))
		failure.Details = []string{"workers have their own addresses (*.w.modal.host:443), " +
			"which a firewall may block although doctor passes"}
		return failure
	}
	return fault.New(report.BackendUnavailable, again,
		"the sandbox's worker failed to %s: %s", step, c.account.quote(said))
}

// explainEndDuringCommand can only guess at memory: gVisor dies whole at our cap, with no status that says so.
func (c *conn) explainEndDuringCommand(ended sandboxEnded) error {
	const said = "the sandbox ended during the command, so its outcome is unknown: %s"
	switch ended.status {
	case pb.GenericResult_GENERIC_STATUS_MEMORY_MANAGER_EVICTION, pb.GenericResult_GENERIC_STATUS_TERMINATED:
		again := fault.Ours("smoke %s --doctor", c.target.Name)
		return fault.New(report.BackendUnavailable, again, said, c.account.quote(ended.Error()))
	}
	memory := sizeOf(c.target).memoryMiB
	causes := ". A likely cause is its cap of %d MiB on memory"
	if c.target.GPU != "" {
		causes += ". Modal may also preempt a GPU sandbox"
	}
	more := fmt.Sprintf("memory=%dMiB", max(2*memory, 1024))
	return fault.New(report.BackendUnavailable, fault.Ours("set %s %s", c.target.Name, more),
		said+causes, c.account.quote(ended.Error()), memory)
}

// sandboxEnded is Modal's word that a sandbox has stopped.
type sandboxEnded struct {
	status    pb.GenericResult_GenericStatus
	exception string
	notFound  bool // Modal does not know the id
}

func (e sandboxEnded) Error() string {
	why := fmt.Sprintf("status %d", e.status)
	switch e.status {
	case pb.GenericResult_GENERIC_STATUS_SUCCESS, pb.GenericResult_GENERIC_STATUS_FAILURE:
		why = "its first process exited"
	case pb.GenericResult_GENERIC_STATUS_TERMINATED:
		why = "it was terminated"
	case pb.GenericResult_GENERIC_STATUS_TIMEOUT, pb.GenericResult_GENERIC_STATUS_IDLE_TIMEOUT:
		why = "it timed out"
	case pb.GenericResult_GENERIC_STATUS_INIT_FAILURE:
		why = "it failed to start; the image must be linux/amd64, with /bin/sh and sleep"
	case pb.GenericResult_GENERIC_STATUS_INTERNAL_FAILURE:
		why = "its worker failed"
	case pb.GenericResult_GENERIC_STATUS_MEMORY_MANAGER_EVICTION:
		why = "Modal evicted it, since its worker was short of memory"
	}
	if e.exception != "" {
		why += " (" + e.exception + ")"
	}
	return why
}
