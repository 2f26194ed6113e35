//go:build unix

package dockerlane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/report"
)

func (c *conn) Leftovers(ctx context.Context) ([]lane.Leftover, error) {
	ours := []string{ownerLabel + "=" + c.label.Owner, targetLabel + "=" + c.label.Target}
	filters, _ := json.Marshal(map[string][]string{"label": ours})
	listed, err := ask[[]struct {
		ID      string
		Created int64
		Labels  map[string]string
	}](ctx, c.daemon, "/containers/json?all=1&filters="+url.QueryEscape(string(filters)))
	if ctx.Err() != nil {
		return nil, sandbox.Interruption(ctx, c.target.Name, "listing containers")
	} else if err != nil {
		return nil, c.unreachable(err)
	}
	var left []lane.Leftover
	for _, found := range listed {
		shortID := found.ID[:min(len(found.ID), 12)]
		left = append(left, lane.Leftover{
			ID: shortID, RunID: found.Labels[runLabel], Created: time.Unix(found.Created, 0),
		})
	}
	return left, nil
}

func (c *conn) Sweep(ctx context.Context, leftover lane.Leftover) error {
	return c.remove(ctx, leftover.ID)
}

func (c *conn) Close(ctx context.Context) error {
	if !c.created {
		return nil
	}
	err := c.remove(ctx, c.name())
	c.created = err != nil
	return err
}

// remove asks until the container is not found, since another removal may be under way.
func (c *conn) remove(ctx context.Context, id string) error {
	for {
		_, refusal := c.daemon.send(ctx, http.MethodDelete, "/containers/"+id+"?force=1&v=1")
		_, err := ask[container](ctx, c.daemon, "/containers/"+id+"/json")
		if errors.Is(err, errNotFound) {
			return nil
		}
		if err != nil || !sandbox.Sleep(ctx, 100*time.Millisecond) {
			return fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", c.target.Name),
				"Docker did not confirm that the container %s is gone: %v", id, cmp.Or(refusal, err, ctx.Err()))
		}
	}
}
