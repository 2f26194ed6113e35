package e2blane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
)

const (
	pollEvery = 500 * time.Millisecond
	maxPages  = 100
)

func (c *conn) page(ctx context.Context, query, step string) (page []sandbox, next string, err error) {
	reply, err := c.call(ctx, http.MethodGet, "/v2/sandboxes?"+query, nil, step)
	if err != nil {
		return nil, "", err
	}
	if reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &page) != nil || page == nil {
		return nil, "", c.explain(reply, step)
	}
	return page, reply.Header.Get("X-Next-Token"), nil
}

func (c *conn) List(ctx context.Context, wanted cloud.Labels) ([]cloud.Sandbox, error) {
	// E2B decodes this filter three times, so it holds only the owner, which needs no escaping.
	query := url.Values{"limit": {"100"}, "metadata": {cloud.OwnerLabel + "=" + wanted.Owner}}
	var found []cloud.Sandbox
	for range maxPages {
		page, next, err := c.page(ctx, query.Encode(), "list sandboxes")
		if err != nil {
			return nil, err
		}
		for _, listed := range page {
			if listed.Metadata[cloud.OwnerLabel] == "" && sandboxID().MatchString(listed.SandboxID) {
				// The list may have left the labels out.
				if listed, _, err = c.describe(ctx, listed.SandboxID); err != nil {
					return nil, err
				}
			}
			has := cloud.LabelsFrom(listed.Metadata)
			if wanted.Selects(has) && !sandboxID().MatchString(listed.SandboxID) {
				id := c.client.Quote(listed.SandboxID)
				return nil, c.client.Unavailable("E2B lists a sandbox of ours under %q, which is no id", id)
			}
			found = append(found, cloud.Sandbox{ID: listed.SandboxID, Labels: has, Created: listed.StartedAt})
		}
		if next == "" {
			return found, nil
		}
		query.Set("nextToken", next)
	}
	return nil, c.client.Unavailable("E2B's list of sandboxes goes on past %d pages", maxPages)
}

// isGone does not believe a 404 page from something in between.
func isGone(reply provider.Reply) bool {
	return reply.Status == http.StatusNotFound && json.Valid(reply.Body)
}

func (c *conn) describe(ctx context.Context, id string) (seen sandbox, exists bool, err error) {
	const step = "describe the sandbox"
	reply, err := c.call(ctx, http.MethodGet, "/sandboxes/"+id, nil, step)
	if err != nil || isGone(reply) {
		return sandbox{}, false, err
	}
	if reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &seen) != nil || seen.SandboxID != id {
		return sandbox{}, false, c.explain(reply, step)
	}
	return seen, true, nil
}

func (c *conn) LookUp(ctx context.Context, id string, _ cloud.Labels) (cloud.Labels, bool, error) {
	if !sandboxID().MatchString(id) {
		return cloud.Labels{}, false, errors.New("its id is not valid")
	}
	seen, exists, err := c.describe(ctx, id)
	if err != nil {
		return cloud.Labels{}, false, err
	}
	return cloud.LabelsFrom(seen.Metadata), !exists, nil
}

// Kill returns nil only once E2B no longer knows the sandbox.
func (c *conn) Kill(ctx context.Context, id string) error {
	for giveUp := time.Now().Add(c.lane.settle); ; {
		killErr := c.askToKill(ctx, id)
		_, exists, lookErr := c.describe(ctx, id)
		if lookErr == nil && !exists {
			return nil
		}
		if time.Now().After(giveUp) || !provider.Sleep(ctx, pollEvery) {
			return cmp.Or(killErr, lookErr, fmt.Errorf("E2B still describes %s after its kill", id))
		}
	}
}

func (c *conn) askToKill(ctx context.Context, id string) error {
	const step = "kill the sandbox"
	reply, err := c.call(ctx, http.MethodDelete, "/sandboxes/"+id, nil, step)
	if err == nil && reply.Status/100 != 2 && !isGone(reply) {
		return c.explain(reply, step)
	}
	return err
}
