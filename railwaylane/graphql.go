package railwaylane

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

// isID holds an id to what can stand in a URL or a query as it is.
func isID(text string) bool { return idPattern().MatchString(text) }

var idPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`) })

var errNotAuthorized = errors.New("not authorized")

func isNotAuthorized(err error) bool { return errors.Is(err, errNotAuthorized) }

// request is the only place where the token is sent.
func (c *conn) request(ctx context.Context, url, contentType string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, c.client.Lost(ctx, "make a request", err)
	}
	request.Header.Set("Content-Type", contentType)
	if c.token.Name == projectTokenName {
		request.Header.Set("Project-Access-Token", c.token.Value)
	} else {
		request.Header.Set("Authorization", "Bearer "+c.token.Value)
	}
	return request, nil
}

func (c *conn) operation(ctx context.Context, text string, values variables) (*http.Request, error) {
	body, _ := json.Marshal(struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{text, values})
	return c.request(ctx, c.endpoint, "application/json", bytes.NewReader(body))
}

// query only reads, so it may be sent again. The step completes "to …".
func query[Data any](ctx context.Context, c *conn, step, text string, values variables) (data Data, err error) {
	request, err := c.operation(ctx, text, values)
	if err != nil {
		return data, err
	}
	reply, err := c.client.SendPatiently(request, step)
	if err != nil {
		return data, err
	}
	return decode[Data](c, reply, step)
}

// decode looks for errors first, since a refusal comes as HTTP 200.
func decode[Data any](c *conn, reply provider.Reply, step string) (data Data, err error) {
	var envelope struct {
		Data   *Data
		Errors []struct{ Message string }
	}
	malformed := json.Unmarshal(reply.Body, &envelope)
	var said string
	if len(envelope.Errors) > 0 {
		said = cmp.Or(envelope.Errors[0].Message, "an error with no message")
	}
	if said != "" || malformed != nil || envelope.Data == nil || reply.Status != http.StatusOK {
		return data, c.explain(reply, step, said)
	}
	return *envelope.Data, nil
}

func (c *conn) explain(reply provider.Reply, step, said string) *report.Error {
	lower := strings.ToLower(said)
	isRefused := strings.Contains(lower, "not authorized") || strings.Contains(lower, "project token not found") ||
		reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden
	switch {
	case reply.IsHTML(), reply.Status >= http.StatusInternalServerError:
	case isRefused:
		return fault.New(report.AuthRejected, c.token.Repair,
			"%s was accepted, but it is %w to %s. It lacks that right, or has just been revoked, "+
				"or there is no environment with the id %s",
			c.token.Place, errNotAuthorized, step, c.target.Environment)
	case strings.Contains(lower, "two factor"):
		return fault.New(report.AuthRejected, c.token.Repair,
			"Railway wants a second factor to %s, which a token can't give", step)
	case strings.Contains(lower, "not found"):
		return fault.New(report.ConfigInvalid, fault.Ours("show %s", c.target.Name),
			"Railway could not %s: %s", step, c.client.Quote(said))
	}
	return c.client.Unexpected(reply, step, said)
}

type page[Node any] struct {
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
	Edges []struct{ Node Node }
}

func (p page[Node]) nodes() []Node {
	var nodes []Node
	for _, edge := range p.Edges {
		nodes = append(nodes, edge.Node)
	}
	return nodes
}

func allPages[Node any](c *conn, fetch func(after string) (page[Node], error)) ([]Node, error) {
	var nodes []Node
	var after string
	for range maxPages {
		p, err := fetch(after)
		nodes = append(nodes, p.nodes()...)
		if err != nil || !p.PageInfo.HasNextPage {
			return nodes, err
		}
		after = p.PageInfo.EndCursor
	}
	return nil, c.client.Unavailable("Railway's list goes on past %d pages", maxPages)
}
