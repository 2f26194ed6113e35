package modallane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// The tags must never change: they are how a later release finds what this one left.
const (
	ownerTag  = "spark-remote-owner"
	targetTag = "spark-remote-target"
	runTag    = "spark-remote-run"
)

const (
	pollEvery = 250 * time.Millisecond
	maxListed = 10_000
)

// tags mark the sandboxes of this home and target, and of one run if it is named.
func (c *conn) tags(runID string) (map[string]string, error) {
	owner, err := c.lane.env.Owner()
	if err != nil {
		return nil, fault.From(err)
	}
	tags := map[string]string{ownerTag: owner, targetTag: c.target.Name}
	if runID != "" {
		tags[runTag] = runID
	}
	return tags, nil
}

func (c *conn) Leftovers(ctx context.Context) ([]lane.Leftover, error) { return c.list(ctx, "") }

func (c *conn) list(ctx context.Context, runID string) ([]lane.Leftover, error) {
	const step = "list sandboxes"
	if err := c.findApp(ctx); err != nil {
		return nil, c.explain(ctx, step, err)
	} else if c.app == nil {
		return nil, nil
	}
	tags, err := c.tags(runID)
	if err != nil {
		return nil, err
	}
	listed := map[string]*pb.SandboxInfo{}
	pages := watching(ctx, func(page *pb.SandboxListResponse) {
		for _, info := range page.GetSandboxes() {
			listed[info.GetId()] = info
		}
	})
	sandboxes, err := c.client.Sandboxes.ExperimentalList(pages, &modal.SandboxExperimentalListParams{AppID: c.app.AppID, Tags: tags})
	if err != nil {
		return nil, c.explain(ctx, step, err)
	}
	var ours []lane.Leftover
	count := 0
	for sandbox, err := range sandboxes {
		if count++; err == nil && count > maxListed {
			err = fmt.Errorf("the list goes on past %d", maxListed)
		}
		if err != nil {
			return nil, c.explain(ctx, step, err)
		}
		info := listed[sandbox.SandboxID]
		has, err := tagsOf(ctx, sandbox, info)
		if err != nil {
			return nil, c.explain(ctx, "read the tags of "+c.account.quote(sandbox.SandboxID), err)
		}
		if leftover, ok := leftoverOf(info, has, tags); ok && !slices.Contains(ours, leftover) {
			ours = append(ours, leftover)
		}
	}
	return ours, nil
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

// leftoverOf checks the tags again: were Modal to ignore our filter, we would
// otherwise end a stranger's sandbox.
func leftoverOf(info *pb.SandboxInfo, has, wanted map[string]string) (lane.Leftover, bool) {
	for name, value := range wanted {
		if has[name] != value {
			return lane.Leftover{}, false
		}
	}
	return lane.Leftover{ID: info.GetId(), RunID: has[runTag], Created: time.UnixMilli(int64(info.GetCreatedAt() * 1000))}, has[runTag] != ""
}

func (c *conn) Sweep(ctx context.Context, leftover lane.Leftover) error {
	ours, err := c.list(ctx, leftover.RunID)
	if err != nil {
		return c.unconfirmed(err)
	}
	if slices.ContainsFunc(ours, func(listed lane.Leftover) bool { return listed.ID == leftover.ID }) {
		return c.terminate(ctx, leftover.ID)
	}
	// Absence from a list proves nothing, so ask by id.
	if sandbox, err := c.client.Sandboxes.FromID(ctx, leftover.ID, nil); err == nil {
		if _, ended := pollEnd(ctx, sandbox); ended {
			return nil
		}
	}
	return c.unconfirmed(fmt.Errorf("%s is not listed with our tags, so it was left alone", c.account.quote(leftover.ID)))
}

func (c *conn) Close(ctx context.Context) error {
	if !c.closed {
		c.closeErr = c.removeOwn(ctx)
		if c.sandbox != nil {
			c.sandbox.Detach()
		}
		c.client.Close()
		c.closed, c.tried = true, true
	}
	return c.closeErr
}

func (c *conn) removeOwn(ctx context.Context) error {
	switch c.outcome {
	case notAsked:
		return nil
	case created:
		return c.terminate(ctx, c.sandbox.SandboxID)
	}
	// Even a refusal may follow an attempt that worked, since the SDK repeats a
	// call whose reply is lost.
	for giveUp := time.Now().Add(c.lane.patience.settle); ; {
		found, err := c.list(ctx, c.runID)
		switch {
		case err != nil:
			return c.unconfirmed(err)
		case len(found) > 0:
			for _, leftover := range found {
				if failed := c.terminate(ctx, leftover.ID); failed != nil {
					err = failed
				}
			}
			return err
		case c.outcome == declined:
			return nil
		case time.Now().After(giveUp) || !rest(ctx):
			return c.unconfirmed(errors.New("the request to create one got no clear answer, and none is listed yet"))
		}
	}
}

// terminate returns nil only once Modal says that the sandbox has stopped.
func (c *conn) terminate(ctx context.Context, id string) error {
	c.lane.env.Progress(c.target.Name, "ending the sandbox")
	sandbox, err := c.client.Sandboxes.FromID(ctx, id, nil)
	if err == nil {
		_, err = sandbox.Terminate(ctx, nil)
	}
	if err == nil {
		_, err = awaitEnd(ctx, sandbox)
	}
	// Only the reply may have been lost. NotFound alone does not say that it has stopped.
	if err == nil || sandbox != nil && c.isGone(ctx, sandbox) {
		return nil
	}
	return c.unconfirmed(c.explain(ctx, "end "+c.account.quote(id), err))
}

// isGone believes a status, or else a sandbox that is neither found nor listed.
func (c *conn) isGone(ctx context.Context, sandbox *modal.Sandbox) bool {
	ended, isOver := pollEnd(ctx, sandbox)
	if !isOver || !ended.notFound {
		return isOver
	}
	ours, err := c.list(ctx, "")
	return err == nil && !slices.ContainsFunc(ours, func(listed lane.Leftover) bool { return listed.ID == sandbox.SandboxID })
}

func (c *conn) unconfirmed(cause error) error {
	err := fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", c.target.Name), "a sandbox may still be running and billed: %v", cause)
	err.Details = []string{fmt.Sprintf("Modal itself ends it at the end of its lifetime, %v", units.Duration(sizeOf(c.target).lifetime))}
	return err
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
		if _, err = sandbox.Wait(noting(ctx, &ended), nil); err != nil || ended.status != pb.GenericResult_GENERIC_STATUS_UNSPECIFIED {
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
func rest(ctx context.Context) bool {
	select {
	case <-time.After(pollEvery):
		return true
	case <-ctx.Done():
		return false
	}
}
