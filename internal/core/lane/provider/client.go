// Package provider is what the lanes that speak HTTP to a provider have in common:
// where a credential may go, how long a reply may be, and how a failure is named.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	maxReply = 8 << 20
	// longestBackOff is the most that we wait when a provider asks us to.
	longestBackOff = 10 * time.Second
	mostBackOffs   = 3
)

// A Client talks to one provider for one target. It follows no redirect.
type Client struct {
	Provider, Target string
	// Hidden are the credentials, which are taken out of all that the provider says.
	Hidden []string
	http   *http.Client
}

// NewClient dials nothing. The caller must close it.
func NewClient(provider, target string, hidden ...string) *Client {
	return &Client{Provider: provider, Target: target, Hidden: hidden, http: &http.Client{
		Transport:     http.DefaultTransport.(*http.Transport).Clone(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close ends the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// A Reply is a whole answer, whatever its status.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Open sends a request once, and leaves the body to the caller. The step completes "to …".
func (c *Client) Open(request *http.Request, step string) (*http.Response, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.Lost(request.Context(), step, err)
	}
	return response, nil
}

// Send sends a request once.
func (c *Client) Send(request *http.Request, step string) (Reply, error) {
	response, err := c.Open(request, step)
	if err != nil {
		return Reply{}, err
	}
	return c.Read(response, step)
}

// Read takes a response's body, and closes it.
func (c *Client) Read(response *http.Response, step string) (Reply, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return Reply{}, c.Lost(response.Request.Context(), step, err)
	}
	if len(body) > maxReply {
		return Reply{}, c.Unavailable("%s's reply was over %d MiB, when asked to %s", c.Provider, maxReply>>20, step)
	}
	return Reply{response.StatusCode, response.Header, body}, nil
}

// SendPatiently is Send, and tries again after a short wait that a 429 asks for.
// The request must have GetBody, or no body.
func (c *Client) SendPatiently(request *http.Request, step string) (Reply, error) {
	ctx := request.Context()
	for tries := 0; ; tries++ {
		reply, err := c.Send(request, step)
		wait, isAsked := reply.RetryAfter()
		if err != nil || !isAsked || tries == mostBackOffs {
			return reply, err
		}
		isShort := wait <= min(longestBackOff, lane.Remaining(ctx)/2)
		if !isShort || !Sleep(ctx, wait) {
			return reply, err
		}
		if request.GetBody != nil {
			request.Body, _ = request.GetBody()
		}
	}
}

// RetryAfter returns the wait that a 429 names, if it names one.
func (r Reply) RetryAfter() (time.Duration, bool) {
	seconds, err := strconv.ParseUint(r.Header.Get("Retry-After"), 10, 31)
	return time.Duration(seconds) * time.Second, err == nil && r.Status == http.StatusTooManyRequests
}

// IsHTML tells a proxy's or an edge's page from the API's own answer.
func (r Reply) IsHTML() bool { return strings.HasPrefix(strings.TrimSpace(string(r.Body)), "<") }

// Unavailable is a fault of the provider's, or of the way to it.
func (c *Client) Unavailable(format string, args ...any) *report.Error {
	return fault.New(report.BackendUnavailable, fault.Ours("doctor %s", c.Target), format, args...)
}

// Lost explains a request that got no whole answer.
func (c *Client) Lost(ctx context.Context, step string, err error) *report.Error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case ctx.Err() != nil && !lane.TimedOut(ctx):
		return fault.New(report.Interrupted, fault.Ours("doctor %s", c.Target), "interrupted while trying to %s", step)
	case ctx.Err() != nil:
		return fault.New(report.BackendUnavailable, fault.Ours("doctor %s --timeout 2m", c.Target),
			"%s is silent: no answer came in time when trying to %s", c.Provider, step)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return c.Unavailable("%s's reply was cut short, when asked to %s", c.Provider, step)
	}
	return c.Unavailable("%s is unreachable, when trying to %s: %s", c.Provider, step, c.Quote(err.Error()))
}

// Unexpected explains a reply that the lane has no use for. Said is the provider's message, if it gave one.
func (c *Client) Unexpected(reply Reply, step, said string) *report.Error {
	failure := c.describe(reply, step, said)
	if reply.IsFinal() {
		failure.Retriable, failure.NeedsHuman = false, true
	}
	return failure
}

// IsFinal reports whether a reply refuses the request itself, so that sending it again can't help.
func (r Reply) IsFinal() bool {
	return r.Status/100 == 4 && r.Status != http.StatusRequestTimeout && r.Status != http.StatusTooManyRequests
}

func (c *Client) describe(reply Reply, step, said string) *report.Error {
	wait, isAsked := reply.RetryAfter()
	switch {
	case reply.Status/100 == 3:
		return c.Unavailable("%s answered with a redirect (HTTP %d) when asked to %s, and a credential follows none",
			c.Provider, reply.Status, step)
	case isAsked:
		return c.Unavailable("%s is limiting our requests, and would not %s; it asks for a wait of %v",
			c.Provider, step, wait)
	case reply.Status == http.StatusTooManyRequests:
		return c.Unavailable("%s is limiting our requests, and would not %s; it names no time to wait",
			c.Provider, step)
	case reply.IsHTML():
		return c.Unavailable("an HTML page (HTTP %d) came in place of %s's answer, when trying to %s; "+
			"it is down, or a proxy is in the way", reply.Status, c.Provider, step)
	case reply.Status/100 == 2 && len(reply.Body) == 0:
		return c.Unavailable("%s's reply was empty, when asked to %s", c.Provider, step)
	case reply.Status/100 == 2 && said == "":
		return c.Unavailable("%s's reply was not understood, when asked to %s", c.Provider, step)
	}
	return c.Unavailable("%s failed to %s (HTTP %d): %s",
		c.Provider, step, reply.Status, cmp.Or(c.Quote(said), "it gave no reason"))
}

// Quote makes one short line of the provider's words, without the credentials.
func (c *Client) Quote(text string) string {
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(redact.String(text, c.Hidden...)), " "))
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
