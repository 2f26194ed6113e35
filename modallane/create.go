package modallane

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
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

const buildTries = 3

func (c *conn) Create(ctx context.Context, request cloud.Request) (cloud.Creation, error) {
	c.pastDoctor = true
	domains, err := domainsFor(request.AllowHosts)
	if err != nil {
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
	size := sizeOf(c.target)
	size.lifetime = request.Lifetime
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
	// This is what Create calls, unless a variable selects Modal's older backend.
	sandbox, err := c.client.Sandboxes.ExperimentalCreate(call, c.app, image, params)
	failed := cloud.Creation{Outcome: cloud.Unanswered}
	if isRefusal(err) {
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

// sandboxParams is all that a sandbox is granted. Secrets, volumes, ports, a GPU
// and an identity token are off unless named. The network is open unless named.
func sandboxParams(name string, tags map[string]string, size size, domains []string) *modal.SandboxCreateParams {
	params := &modal.SandboxCreateParams{
		Name: name, Tags: tags,
		Runtime: modal.SandboxRuntimeGVisor,
		CPU:     size.cores, CPULimit: size.cores,
		MemoryMiB: size.memoryMiB, MemoryLimitMiB: size.memoryMiB,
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

// buildImage stops the target's clock only once Modal says that it has to build,
// so that a silent service still fails within the target's own time.
func (c *conn) buildImage(ctx context.Context) (*modal.Image, error) {
	name := cmp.Or(c.target.Image, defaultImage)
	image := c.client.Images.FromRegistry(name, nil)
	if name != defaultImage {
		// An image's entry point would be put in front of our command.
		image = image.DockerfileCommands([]string{"ENTRYPOINT []"}, nil)
	}
	building, cancel := context.WithTimeout(ctx, c.lane.patience.build)
	defer cancel()
	var resume func()
	building = watching(building, func(reply *pb.ImageGetOrCreateResponse) {
		if resume == nil && reply.GetResult().GetStatus() == pb.GenericResult_GENERIC_STATUS_UNSPECIFIED {
			resume = lane.Pause(ctx)
			c.lane.env.Progress(c.target.Name, "building the image "+name+"; only the first use waits for this")
		}
	})
	building = watching(building, func(reply *pb.ImageJoinStreamingResponse) {
		if logs := reply.GetTaskLogs(); len(logs) > 0 {
			text := strings.TrimSpace(logs[len(logs)-1].GetData())
			if line := c.account.quote(text[strings.LastIndexAny(text, "\r\n")+1:]); line != "" {
				c.lane.env.Progress(c.target.Name, "building the image: "+line)
			}
		}
	})
	started := time.Now()
	built, err := image.Build(building, c.app, nil)
	if resume != nil {
		// The SDK gives up on a build whose log breaks off. Asking again joins the same build.
		for tries := 1; tries < buildTries && hasCode(err, codes.Unavailable) && rest(building); tries++ {
			built, err = image.Build(building, c.app, nil)
		}
		resume()
	}
	switch {
	case err == nil:
		return built, nil
	case time.Since(started) >= c.lane.patience.build:
		return nil, fault.New(report.BackendUnavailable, fault.Ours("smoke %s --doctor", c.target.Name),
			"Modal did not finish building the image %s in %v; no sandbox was started",
			name, units.Duration(c.lane.patience.build))
	}
	return nil, c.explain(ctx, "build the image "+name, err)
}
