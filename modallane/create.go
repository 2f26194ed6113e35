package modallane

import (
	"context"
	"errors"
	"strconv"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/report"
)

func (c *conn) Create(ctx context.Context, request cloud.Request) (cloud.Creation, error) {
	c.pastDoctor = true
	domains, err := domainsFor(request.AllowHosts)
	if err != nil {
		return cloud.Creation{}, err
	}
	size := sizeOf(c.target)
	size.lifetime = request.Lifetime
	if err := c.checkPrice(size); err != nil {
		return cloud.Creation{}, err
	}
	if c.app == nil {
		c.app, err = c.client.Apps.FromName(ctx, appName, &modal.AppFromNameParams{CreateIfMissing: true})
		if err != nil {
			return cloud.Creation{}, c.explain(ctx, "create the app "+appName, err)
		}
	}
	image, err := c.buildImage(ctx)
	if err != nil {
		return cloud.Creation{}, err
	}
	return c.askForSandbox(ctx, image, sandboxParams("spark-remote-"+c.runID, request.Labels.Tags(), size, domains))
}

func (c *conn) askForSandbox(
	ctx context.Context, image *modal.Image, params *modal.SandboxCreateParams,
) (cloud.Creation, error) {
	if ctx.Err() != nil {
		return cloud.Creation{}, c.explain(ctx, "create the sandbox", ctx.Err())
	}
	c.lane.env.Progress(c.target.Name, "starting a sandbox; Modal may queue it until a worker is free")
	defer lane.Pause(ctx)()

	// Cancelling Create does not stop the sandbox; it only loses its id. So the
	// reply gets a moment more than the caller would give it.
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.lane.patience.queue)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(c.lane.patience.reply, cancel) })()
	// Only Modal's older backend has GPUs. Without one, a variable could make Create choose that backend too.
	create := c.client.Sandboxes.ExperimentalCreate
	if params.GPU != "" {
		create = c.client.Sandboxes.Create
	}
	// The older backend names a sandbox while it is queued. If the wait then fails, the SDK keeps that name from us.
	var queued string
	watched := watching(call, func(reply *pb.SandboxCreateResponse) { queued = reply.GetSandboxId() })
	sandbox, err := create(watched, c.app, image, params)
	failed := cloud.Creation{Outcome: cloud.Unanswered}
	if queued != "" {
		failed = cloud.Creation{Outcome: cloud.Created, ID: queued}
	} else if isRefusal(err) {
		failed.Outcome = cloud.Declined
	}
	switch {
	case err != nil && ctx.Err() == nil && errors.Is(call.Err(), context.DeadlineExceeded):
		return failed, fault.New(report.BackendUnavailable, fault.Ours("smoke %s --doctor", c.target.Name),
			"Modal did not start the sandbox within %v: it is still in the queue for a worker, or Modal is silent",
			units.Duration(c.lane.patience.queue))
	case err != nil:
		return failed, c.explain(ctx, "create the sandbox", err)
	case sandbox.SandboxID == "":
		next := fault.Ours("cleanup %s", c.target.Name)
		return failed, fault.New(report.BackendUnavailable, next, "Modal's reply named no sandbox")
	}
	c.sandbox = sandbox
	return cloud.Creation{Outcome: cloud.Created, ID: sandbox.SandboxID}, nil
}

// sandboxParams is all that a sandbox is granted. Secrets, volumes, ports
// and an identity token are off unless named. The network is open unless named.
func sandboxParams(name string, tags map[string]string, size size, domains []string) *modal.SandboxCreateParams {
	params := &modal.SandboxCreateParams{
		Name: name, Tags: tags,
		Runtime: modal.SandboxRuntimeGVisor,
		CPU:     size.cores, CPULimit: size.cores,
		MemoryMiB: size.memoryMiB, MemoryLimitMiB: size.memoryMiB,
		GPU: size.gpu.String(), Regions: size.regions,
		Timeout: size.lifetime,
		// Work runs beside this, since Modal reports many deaths of a first process
		// as exit 0. It outlasts the lifetime, so that reaching that reads as a timeout.
		Command:      []string{"sleep", strconv.Itoa(int((size.lifetime + billedOverrun).Seconds()))},
		BlockNetwork: len(domains) == 0,
	}
	if len(domains) > 0 {
		params.OutboundDomainAllowlist = &modal.Allowlist{Entries: domains}
		params.OutboundCIDRAllowlist = &modal.Allowlist{} // empty denies; nil would not
	}
	return params
}

func isRefusal(err error) bool {
	if err == nil {
		return false
	}
	switch code, _ := statusOf(err); code {
	case codes.InvalidArgument, codes.FailedPrecondition, codes.NotFound, codes.Unimplemented,
		codes.ResourceExhausted, codes.Unauthenticated, codes.PermissionDenied:
		return true
	}
	return false
}
