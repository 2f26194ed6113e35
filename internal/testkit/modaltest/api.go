//go:build unix

package modaltest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// api is Modal's control plane.
type api struct {
	pb.UnimplementedModalClientServer
	*Server
}

func (a *api) AuthTokenGet(context.Context, *pb.AuthTokenGetRequest) (*pb.AuthTokenGetResponse, error) {
	return pb.AuthTokenGetResponse_builder{Token: a.session}.Build(), nil
}

func environment(name string) (string, error) {
	if name = cmp.Or(name, "main"); name != "main" && name != "dev" {
		return "", status.Errorf(codes.NotFound, "Environment '%s' not found", name)
	}
	return name, nil
}

func (a *api) EnvironmentGetOrCreate(
	_ context.Context, request *pb.EnvironmentGetOrCreateRequest,
) (*pb.EnvironmentGetOrCreateResponse, error) {
	name, err := environment(request.GetDeploymentName())
	settings := pb.EnvironmentSettings_builder{ImageBuilderVersion: "2025.06"}.Build()
	return pb.EnvironmentGetOrCreateResponse_builder{
		EnvironmentId: "en-" + name, Metadata: pb.EnvironmentMetadata_builder{Name: name, Settings: settings}.Build(),
	}.Build(), err
}

func (a *api) AppGetOrCreate(_ context.Context, request *pb.AppGetOrCreateRequest) (*pb.AppGetOrCreateResponse, error) {
	name, err := environment(request.GetEnvironmentName())
	if err != nil {
		return nil, err
	}
	id := "ap-" + name + "-" + request.GetAppName()
	if _, isHeld := a.heldIn(name).Apps[request.GetAppName()]; isHeld {
		return pb.AppGetOrCreateResponse_builder{AppId: id}.Build(), nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if request.GetObjectCreationType() == pb.ObjectCreationType_OBJECT_CREATION_TYPE_CREATE_IF_MISSING {
		if a.standing.OnlyReads {
			return nil, errOnlyReads
		}
		a.apps[id] = true
	} else if !a.apps[id] {
		return nil, status.Error(codes.NotFound, "App not found")
	}
	return pb.AppGetOrCreateResponse_builder{AppId: id}.Build(), nil
}

// An image is BusyBox if its name starts with alpine, and fails to build if it
// starts with missing. Any other is this machine's /usr, with an entry point.
type image struct {
	name       string
	entrypoint []string
	built      atomic.Bool
}

func (i *image) isAlpine() bool { return strings.HasPrefix(i.name, "alpine") }

func (i *image) result() *pb.GenericResult {
	switch {
	case !i.built.Load():
		return nil
	case strings.HasPrefix(i.name, "missing"):
		return pb.GenericResult_builder{
			Status: pb.GenericResult_GENERIC_STATUS_FAILURE, Exception: "manifest unknown",
		}.Build()
	}
	return pb.GenericResult_builder{Status: pb.GenericResult_GENERIC_STATUS_SUCCESS}.Build()
}

func (a *api) ImageGetOrCreate(
	_ context.Context, request *pb.ImageGetOrCreateRequest,
) (*pb.ImageGetOrCreateResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	steps := request.GetImage().GetDockerfileCommands()
	id := fmt.Sprintf("im-%.11x", sha256.Sum256(fmt.Append(nil, steps, request.GetImage().GetBaseImages())))
	if a.images[id] == nil {
		fresh := &image{name: strings.TrimPrefix(steps[0], "FROM ")}
		fresh.built.Store(!a.habits.Unbuilt)
		for _, base := range request.GetImage().GetBaseImages() {
			fresh.name = a.images[base.GetImageId()].name
		}
		if !fresh.isAlpine() && !slices.Contains(steps, "ENTRYPOINT []") {
			fresh.entrypoint = []string{"false"}
		}
		a.images[id] = fresh
	}
	return pb.ImageGetOrCreateResponse_builder{ImageId: id, Result: a.images[id].result()}.Build(), nil
}

func (a *api) ImageJoinStreaming(
	request *pb.ImageJoinStreamingRequest, stream grpc.ServerStreamingServer[pb.ImageJoinStreamingResponse],
) error {
	a.mu.Lock()
	wanted := a.images[request.GetImageId()]
	a.mu.Unlock()
	log := pb.TaskLogs_builder{Data: "Getting image source signatures\n\x1b[1mCopying blob\x1b[0m\n"}.Build()
	stream.Send(pb.ImageJoinStreamingResponse_builder{EntryId: "1", TaskLogs: []*pb.TaskLogs{log}}.Build())
	wanted.built.Store(true)
	return stream.Send(pb.ImageJoinStreamingResponse_builder{Result: wanted.result(), Eof: true}.Build())
}

// checkDefinition rejects what Modal's server is known to.
func checkDefinition(definition *pb.Sandbox) error {
	resources, network := definition.GetResources(), definition.GetNetworkAccess()
	blocked := network.GetNetworkAccessType() == pb.NetworkAccess_BLOCKED
	isUnknown := func(region string) bool { return !slices.Contains([]string{"us", "eu", "ap", "us-west"}, region) }
	var problem string
	switch {
	case slices.ContainsFunc(definition.GetSchedulerPlacement().GetRegions(), isUnknown):
		problem = "Regions are not supported. Choose from: us, eu, ap, us-west"
	case definition.GetTimeoutSecs() < 10 || definition.GetTimeoutSecs() > 86400:
		problem = "timeout must be between 10s and 86400s"
	case resources.GetMilliCpu() != 0 && resources.GetMilliCpu() < 125, resources.GetMilliCpu() > 64_000:
		problem = "CPU request out of bounds"
	case resources.GetMemoryMb() != 0 && resources.GetMemoryMb() < 128:
		problem = "memory request out of bounds"
	case len(definition.GetName()) > 64:
		problem = "name is too long"
	case blocked &&
		len(network.GetAllowedCidrs())+len(network.GetAllowedDomains())+len(definition.GetOpenPorts().GetPorts()) > 0:
		problem = "a blocked network can have no allowlist or open port"
	default:
		return nil
	}
	return status.Error(codes.InvalidArgument, problem)
}

func (a *api) SandboxCreateV2(
	ctx context.Context, request *pb.SandboxCreateV2Request,
) (*pb.SandboxCreateV2Response, error) {
	sandbox, err := a.create(ctx, request, newSandboxID())
	if err != nil {
		return nil, err
	}
	return a.createReply(sandbox), nil
}

func newSandboxID() string { return "sb-" + rand.Text() }

func (a *api) create(ctx context.Context, request *pb.SandboxCreateV2Request, id string) (*Sandbox, error) {
	if err := cmp.Or(checkDefinition(request.GetDefinition()), a.account().admit(request.GetDefinition())); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	from := a.images[request.GetDefinition().GetImageId()]
	isBuilt := from != nil && from.result().GetStatus() == pb.GenericResult_GENERIC_STATUS_SUCCESS
	if !a.apps[request.GetAppId()] || !isBuilt {
		return nil, status.Error(codes.NotFound, "no such app, or no such built image")
	}
	key := header(ctx, "x-idempotency-key")
	for _, other := range a.sandboxes {
		if other.key == key {
			return other, nil
		}
		name := request.GetDefinition().GetName()
		if name != "" && other.Request.GetDefinition().GetName() == name && other.result() == nil {
			return nil, status.Error(codes.AlreadyExists, "a sandbox with this name is running")
		}
	}
	sandbox, err := a.launch(id, request, from)
	if err != nil {
		a.t.Errorf("the stand-in could not start a sandbox: %v", err)
		return nil, status.Error(codes.Aborted, err.Error())
	}
	sandbox.key = key
	a.sandboxes = append(a.sandboxes, sandbox)
	return sandbox, nil
}

func (a *api) createReply(sandbox *Sandbox) *pb.SandboxCreateV2Response {
	// The SDK demands https here, and dials in clear since the API is on loopback.
	access := pb.CommandRouterAccess_builder{Jwt: a.session, Url: "https://" + a.address}.Build()
	return pb.SandboxCreateV2Response_builder{
		SandboxId: sandbox.ID, TaskId: sandbox.ID, CommandRouterAccess: access,
	}.Build()
}

func (s *Server) sandbox(id string) (*Sandbox, error) {
	for _, sandbox := range s.Sandboxes() {
		if sandbox.ID == id {
			return sandbox, nil
		}
	}
	return nil, status.Error(codes.NotFound, "no such sandbox")
}

func (a *api) SandboxTerminateV2(
	_ context.Context, request *pb.SandboxTerminateRequest,
) (*pb.SandboxTerminateResponse, error) {
	sandbox, err := a.sandbox(request.GetSandboxId())
	if err == nil && !a.habit().IgnoresStop {
		sandbox.End(pb.GenericResult_GENERIC_STATUS_TERMINATED)
	}
	return &pb.SandboxTerminateResponse{}, err
}

func (a *api) SandboxWaitV2(ctx context.Context, request *pb.SandboxWaitRequest) (*pb.SandboxWaitResponse, error) {
	sandbox, err := a.sandbox(request.GetSandboxId())
	if err != nil {
		return nil, err
	}
	if a.habit().EmptyResults {
		return pb.SandboxWaitResponse_builder{Result: cmp.Or(sandbox.result(), &pb.GenericResult{})}.Build(), nil
	}
	select {
	case <-sandbox.ended:
	case <-time.After(time.Duration(request.GetTimeout() * float32(time.Second))):
	case <-ctx.Done():
	}
	return pb.SandboxWaitResponse_builder{Result: sandbox.result()}.Build(), nil
}

// SandboxListV2 gives short pages, newest first, so that tests meet paging.
func (a *api) SandboxListV2(_ context.Context, request *pb.SandboxListRequest) (*pb.SandboxListResponse, error) {
	page := a.usersSandboxes(request)
	if habits := a.habit(); habits.ListsNothing {
		return &pb.SandboxListResponse{}, nil
	} else if habits.ListsForEver {
		stranger := pb.SandboxInfo_builder{Tags: []*pb.SandboxTag{{}}}.Build()
		many := slices.Repeat([]*pb.SandboxInfo{stranger}, 1000)
		return pb.SandboxListResponse_builder{Sandboxes: many}.Build(), nil
	}
	for _, sandbox := range slices.Backward(a.Running()) {
		created, before := float64(sandbox.created.UnixMicro())/1e6, request.GetBeforeTimestamp()
		tagged := a.habit().IgnoresTags || !slices.ContainsFunc(request.GetTags(), func(tag *pb.SandboxTag) bool {
			return sandbox.Tag(tag.GetTagName()) != tag.GetTagValue()
		})
		isInApp := sandbox.Request.GetAppId() == request.GetAppId()
		if tagged && isInApp && (before == 0 || created < before) && len(page) < 2 {
			info := pb.SandboxInfo_builder{Id: sandbox.ID, CreatedAt: created}.Build()
			gpu := sandbox.Request.GetDefinition().GetResources().GetGpuConfig().GetGpuType()
			info.SetResourceInfo(pb.ResourceInfo_builder{GpuType: gpu}.Build())
			if !a.habit().ListsNoTags {
				info.SetTags(sandbox.Request.GetTags())
			}
			page = append(page, info)
		}
	}
	return pb.SandboxListResponse_builder{Sandboxes: page}.Build(), nil
}

func (a *api) SandboxTagsGetV2(
	_ context.Context, request *pb.SandboxTagsGetRequest,
) (*pb.SandboxTagsGetResponse, error) {
	sandbox, err := a.sandbox(request.GetSandboxId())
	if err != nil {
		return nil, err
	}
	return pb.SandboxTagsGetResponse_builder{Tags: sandbox.Request.GetTags()}.Build(), nil
}
