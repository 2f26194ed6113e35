package modallane

import (
	"context"
	"slices"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
)

const (
	pollEvery = 250 * time.Millisecond
	maxListed = 10_000
)

func (c *conn) List(ctx context.Context, wanted cloud.Labels) ([]cloud.Sandbox, error) {
	const step = "list sandboxes"
	if err := c.findApp(ctx); err != nil {
		return nil, c.explain(ctx, step, err)
	} else if c.app == nil {
		return nil, nil
	}
	listed := map[string]*pb.SandboxInfo{}
	pages := watching(ctx, func(page *pb.SandboxListResponse) {
		for _, info := range page.GetSandboxes() {
			listed[info.GetId()] = info
		}
	})
	filter := &modal.SandboxExperimentalListParams{AppID: c.app.AppID, Tags: wanted.Tags()}
	sandboxes, err := c.client.Sandboxes.ExperimentalList(pages, filter)
	if err != nil {
		return nil, c.explain(ctx, step, err)
	}
	var found []cloud.Sandbox
	for sandbox, err := range sandboxes {
		if err == nil && len(found) == maxListed {
			err = errEndless
		}
		if err != nil {
			return nil, c.explain(ctx, step, err)
		}
		info := listed[sandbox.SandboxID]
		has, err := tagsOf(ctx, sandbox, info)
		if err != nil {
			return nil, c.explain(ctx, "read the tags of "+c.account.quote(sandbox.SandboxID), err)
		}
		created := time.UnixMilli(int64(info.GetCreatedAt() * 1000))
		found = append(found, cloud.Sandbox{ID: sandbox.SandboxID, Labels: cloud.LabelsFrom(has), Created: created})
	}
	return found, nil
}

// tagsOf asks for the tags if the list has left them out, as Modal's own mock does.
func tagsOf(ctx context.Context, sandbox *modal.Sandbox, info *pb.SandboxInfo) (map[string]string, error) {
	if len(info.GetTags()) == 0 {
		return sandbox.GetTags(ctx, nil)
	}
	has := map[string]string{}
	for _, tag := range info.GetTags() {
		has[tag.GetTagName()] = tag.GetTagValue()
	}
	return has, nil
}

func (c *conn) LookUp(ctx context.Context, id string, wanted cloud.Labels) (cloud.Labels, bool, error) {
	listed, err := c.List(ctx, wanted)
	if err != nil {
		return cloud.Labels{}, false, err
	}
	for _, sandbox := range listed {
		if sandbox.ID == id {
			return sandbox.Labels, false, nil
		}
	}
	// Absence from a list proves nothing, so ask by id.
	sandbox, err := c.client.Sandboxes.FromID(ctx, id, nil)
	if err != nil {
		return cloud.Labels{}, false, c.explain(ctx, "look up "+c.account.quote(id), err)
	}
	_, hasEnded := pollEnd(ctx, sandbox)
	return cloud.Labels{}, hasEnded, nil
}

func (c *conn) Kill(ctx context.Context, id string) error {
	sandbox, err := c.client.Sandboxes.FromID(ctx, id, nil)
	if err == nil {
		_, err = sandbox.Terminate(ctx, nil)
	}
	if err == nil {
		_, err = awaitEnd(ctx, sandbox)
	}
	if err == nil {
		return nil
	}
	// Only the reply may have been lost. NotFound alone does not say that it has stopped.
	if sandbox != nil && c.isGone(ctx, sandbox) {
		return nil
	}
	return c.explain(ctx, "end "+c.account.quote(id), err)
}

// isGone believes a status, or else a sandbox that is neither found nor listed.
func (c *conn) isGone(ctx context.Context, sandbox *modal.Sandbox) bool {
	ended, isOver := pollEnd(ctx, sandbox)
	if !isOver || !ended.notFound {
		return isOver
	}
	ours, err := c.Leftovers(ctx)
	isThisOne := func(listed lane.Leftover) bool { return listed.ID == sandbox.SandboxID }
	return err == nil && !slices.ContainsFunc(ours, isThisOne)
}

// noting records why a sandbox ended. The SDK reduces that to an exit status,
// and takes a result with no status for exit 0.
func noting(ctx context.Context, ended *sandboxEnded) context.Context {
	return watching(ctx, func(reply *pb.SandboxWaitResponse) {
		*ended = sandboxEnded{status: reply.GetResult().GetStatus(), exception: reply.GetResult().GetException()}
	})
}

func awaitEnd(ctx context.Context, sandbox *modal.Sandbox) (ended sandboxEnded, err error) {
	for {
		_, err = sandbox.Wait(noting(ctx, &ended), nil)
		if err != nil || ended.status != pb.GenericResult_GENERIC_STATUS_UNSPECIFIED {
			return ended, err
		}
		if !rest(ctx) {
			return ended, ctx.Err()
		}
	}
}

// pollEnd reports whether a sandbox is known to have stopped, without waiting.
func pollEnd(ctx context.Context, sandbox *modal.Sandbox) (ended sandboxEnded, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := sandbox.Poll(noting(ctx, &ended), nil); hasCode(err, codes.NotFound) {
		return sandboxEnded{status: pb.GenericResult_GENERIC_STATUS_TERMINATED, notFound: true}, true
	}
	return ended, ended.status != pb.GenericResult_GENERIC_STATUS_UNSPECIFIED
}

// rest waits between two polls, and reports whether ctx allows another.
func rest(ctx context.Context) bool { return provider.Sleep(ctx, pollEvery) }
