//go:build unix

package modaltest

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
)

// Only Modal's older backend has GPUs. Its calls are those without V2, and its ids are shorter.

const olderIDLength = len("sb-") + 22

func (a *api) SandboxCreate(ctx context.Context, request *pb.SandboxCreateRequest) (*pb.SandboxCreateResponse, error) {
	asked := pb.SandboxCreateV2Request_builder{
		AppId: request.GetAppId(), Definition: request.GetDefinition(), Tags: request.GetTags(),
	}.Build()
	sandbox, err := a.create(ctx, asked, newSandboxID()[:olderIDLength])
	if err != nil {
		return nil, err
	}
	return pb.SandboxCreateResponse_builder{SandboxId: sandbox.ID}.Build(), nil
}

func (a *api) SandboxGetTaskId(
	_ context.Context, request *pb.SandboxGetTaskIdRequest,
) (*pb.SandboxGetTaskIdResponse, error) {
	sandbox, err := a.sandbox(request.GetSandboxId())
	switch {
	case err != nil:
		return nil, err
	case a.habit().Queues:
		return pb.SandboxGetTaskIdResponse_builder{TaskResult: sandbox.result()}.Build(), nil
	}
	return pb.SandboxGetTaskIdResponse_builder{TaskId: &sandbox.ID}.Build(), nil
}

func (a *api) TaskGetCommandRouterAccess(
	context.Context, *pb.TaskGetCommandRouterAccessRequest,
) (*pb.TaskGetCommandRouterAccessResponse, error) {
	return pb.TaskGetCommandRouterAccessResponse_builder{Jwt: a.session, Url: "https://" + a.address}.Build(), nil
}

func (a *api) SandboxTerminate(
	ctx context.Context, request *pb.SandboxTerminateRequest,
) (*pb.SandboxTerminateResponse, error) {
	return a.SandboxTerminateV2(ctx, request)
}

func (a *api) SandboxWait(ctx context.Context, request *pb.SandboxWaitRequest) (*pb.SandboxWaitResponse, error) {
	return a.SandboxWaitV2(ctx, request)
}

func (a *api) SandboxTagsGet(
	ctx context.Context, request *pb.SandboxTagsGetRequest,
) (*pb.SandboxTagsGetResponse, error) {
	return a.SandboxTagsGetV2(ctx, request)
}

// A Card is what nvidia-smi says in a sandbox that asked for a GPU.
type Card struct {
	Model  string // as was asked for, if it is empty
	Count  int    // likewise, if it is zero
	Errors int    // in its memory, uncorrected
}

// programs returns nvidia-smi, which runs only on an image with glibc.
func (c Card) programs(asked *pb.GPUConfig, from *image) map[string]string {
	if asked.GetCount() == 0 || from.isAlpine() {
		return nil
	}
	const script = `#!/bin/sh
for i in $(seq 0 %d); do
	case $1 in
	--query-gpu=name,*) echo '%s, 81559, 580.95.05' ;;
	*memory.free*) echo "$i, 81000, 0" ;;
	*ecc.errors*) echo "$i, %d, [N/A]" ;;
	--query-remapped-rows*) echo "00000000:0$i:00.0, 0, 0" ;;
	*_reasons*) echo "$i, 0x0000000000000001" ;;
	*) exit 2 ;;
	esac
done
`
	model := cmp.Or(c.Model, "NVIDIA "+strings.TrimRight(asked.GetGpuType(), "!+"))
	last := cmp.Or(c.Count, int(asked.GetCount())) - 1
	return map[string]string{"nvidia-smi": fmt.Sprintf(script, last, model, c.Errors)}
}
