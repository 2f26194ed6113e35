package e2blane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

const (
	pollEvery = 500 * time.Millisecond
	maxPages  = 100
)

// The labels must never change: they are how a later release finds what this one left.
type labels struct {
	Owner  string `json:"spark-remote-owner"`
	Target string `json:"spark-remote-target"`
	Run    string `json:"spark-remote-run"`
}

func (c *conn) labels(runID string) (labels, error) {
	owner, err := c.lane.env.Owner()
	if err != nil {
		return labels{}, fault.From(err)
	}
	return labels{owner, c.target.Name, runID}, nil
}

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

// Leftovers checks the labels again: were E2B to ignore our filter, we would otherwise kill a stranger's sandbox.
func (c *conn) Leftovers(ctx context.Context) ([]lane.Leftover, error) {
	ours, err := c.labels("")
	if err != nil {
		return nil, err
	}
	// E2B decodes this filter three times, so it holds only the owner, which needs no escaping.
	query := url.Values{"limit": {"100"}, "metadata": {"spark-remote-owner=" + ours.Owner}}
	var found []lane.Leftover
	for range maxPages {
		page, next, err := c.page(ctx, query.Encode(), "list sandboxes")
		if err != nil {
			return nil, err
		}
		for _, listed := range page {
			if listed.Metadata.Owner == "" && sandboxID().MatchString(listed.SandboxID) {
				// The list may have left the labels out.
				if listed, _, err = c.lookUp(ctx, listed.SandboxID); err != nil {
					return nil, err
				}
			}
			isListed := slices.ContainsFunc(found, func(earlier lane.Leftover) bool { return earlier.ID == listed.SandboxID })
			if has := listed.Metadata; has.Owner != ours.Owner || has.Target != ours.Target || isListed {
				continue
			}
			if !sandboxID().MatchString(listed.SandboxID) {
				return nil, c.client.Unavailable("E2B lists a sandbox of ours under %q, which is no id", c.client.Quote(listed.SandboxID))
			}
			found = append(found, lane.Leftover{ID: listed.SandboxID, RunID: listed.Metadata.Run, Created: listed.StartedAt})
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

func (c *conn) lookUp(ctx context.Context, id string) (seen sandbox, exists bool, err error) {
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

func (c *conn) Sweep(ctx context.Context, leftover lane.Leftover) error {
	ours, err := c.labels(leftover.RunID)
	if err != nil {
		return err
	}
	if !sandboxID().MatchString(leftover.ID) {
		return c.unconfirmed(errors.New("its id is not valid"))
	}
	switch seen, exists, err := c.lookUp(ctx, leftover.ID); {
	case err != nil:
		return c.unconfirmed(err)
	case !exists:
		return nil
	case seen.Metadata != ours:
		return c.unconfirmed(fmt.Errorf("%s does not have our labels, so it was left alone", leftover.ID))
	}
	return c.kill(ctx, leftover.ID)
}

func (c *conn) Close(ctx context.Context) error {
	if !c.closed {
		c.closeErr = c.removeOwn(ctx)
		c.client.Close()
		c.closed, c.tried = true, true
	}
	return c.closeErr
}

func (c *conn) removeOwn(ctx context.Context) error {
	if !c.mayExist {
		return nil
	}
	// A silent service must not hold the command for long. The lease remembers the sandbox.
	ctx, cancel := context.WithTimeout(ctx, 2*c.lane.settle)
	defer cancel()
	if c.id != "" {
		return c.kill(ctx, c.id)
	}
	for giveUp := time.Now().Add(c.lane.settle); ; {
		found, err := c.Leftovers(ctx)
		if err != nil {
			return c.unconfirmed(err)
		}
		found = slices.DeleteFunc(found, func(other lane.Leftover) bool { return other.RunID != c.runID })
		for _, leftover := range found {
			err = cmp.Or(c.kill(ctx, leftover.ID), err)
		}
		if len(found) > 0 {
			return err
		}
		if time.Now().After(giveUp) || !provider.Sleep(ctx, pollEvery) {
			return c.unconfirmed(errors.New("the request to create one got no clear answer, and none is listed yet"))
		}
	}
}

// kill returns nil only once E2B no longer knows the sandbox.
func (c *conn) kill(ctx context.Context, id string) error {
	const step = "kill the sandbox"
	c.lane.env.Progress(c.target.Name, "ending the sandbox")
	for giveUp := time.Now().Add(c.lane.settle); ; {
		reply, killErr := c.call(ctx, http.MethodDelete, "/sandboxes/"+id, nil, step)
		if killErr == nil && reply.Status/100 != 2 && !isGone(reply) {
			killErr = c.explain(reply, step)
		}
		_, exists, lookErr := c.lookUp(ctx, id)
		if lookErr == nil && !exists {
			return nil
		}
		if time.Now().After(giveUp) || !provider.Sleep(ctx, pollEvery) {
			return c.unconfirmed(cmp.Or(killErr, lookErr, fmt.Errorf("E2B still describes %s after its kill", id)))
		}
	}
}

func (c *conn) unconfirmed(cause error) error {
	err := fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", c.target.Name), "a sandbox may still be running and billed: %v", cause)
	err.Details = []string{fmt.Sprintf("E2B itself ends it at the end of its lifetime, %v", units.Duration(limits.For(c.target).Lifetime))}
	return err
}
