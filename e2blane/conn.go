package e2blane

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const (
	keyName     = "E2B_API_KEY"
	usualDomain = "e2b.app"
)

var domainName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,200}[a-z0-9])?$`)
})

// A conn is the cloud.Service of its own Driver.
type conn struct {
	*cloud.Driver
	lane   *e2bLane
	target targets.Target
	runID  string
	key    provider.Credential
	client *provider.Client

	domain, apiURL string
	sandboxURL     string // empty unless a variable gives it

	agent   *agent    // nil until the sandbox was seen to be closed
	expires time.Time // the soonest that E2B may end the sandbox
}

func (l *e2bLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	c := &conn{lane: l, target: spec.Target, runID: spec.RunID}
	err := c.readSettings()
	if err == nil {
		c.key, err = provider.FindCredential(ctx, l.env, l.getenv, "E2B", keyName)
	}
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(c.key.Value, "sk_e2b_") {
		return nil, fault.New(report.ConfigInvalid, c.key.Repair,
			"%s is an access token; an API key starts with e2b_", c.key.Place)
	}
	c.client = provider.NewClient("E2B", c.target.Name, c.key.Value)
	// E2B's health call takes no key, so this is the cheapest one that proves it.
	if _, _, err := c.page(ctx, "limit=1", "check the key"); err != nil {
		c.client.Close()
		return nil, err
	}
	c.Driver = cloud.NewDriver(c, cloud.Provider{
		Name:          "E2B",
		Credential:    cloud.Credential{Noun: "key", Variables: []string{keyName}, Secret: c.key.Value},
		PrepareScript: prepareScript,
		UnpackScript:  transfer.UnpackScript,
		PackScript:    packScript,
		CreateTime:    time.Minute,
		TransferTime:  2 * time.Minute,
		SettleTime:    l.settle,
		PollEvery:     pollEvery,
	}, l.env, spec)
	return c, nil
}

func (c *conn) Quote(text string) string { return c.client.Quote(text) }

func (c *conn) Disconnect() { c.client.Close() }

// Close does not let a silent service hold the command for long. The lease remembers the sandbox.
func (c *conn) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*c.lane.settle)
	defer cancel()
	return c.Driver.Close(ctx)
}

func (c *conn) readSettings() (err error) {
	c.domain = cmp.Or(strings.ToLower(strings.TrimSpace(c.lane.getenv("E2B_DOMAIN"))), usualDomain)
	if !domainName().MatchString(c.domain) {
		return fault.New(report.ConfigInvalid, fault.OnClient("unset E2B_DOMAIN"),
			"E2B_DOMAIN must be a bare domain name, such as e2b.app")
	}
	if c.apiURL, err = provider.URLFrom(c.lane.getenv, "E2B_API_URL"); err != nil {
		return err
	}
	c.apiURL = cmp.Or(c.apiURL, "https://api."+c.domain)
	c.sandboxURL, err = provider.URLFrom(c.lane.getenv, "E2B_SANDBOX_URL")
	return err
}

// Identity changes whenever sandboxes would be made somewhere else, or as someone else.
func (c *conn) Identity() report.Identity {
	return report.Identity{Instance: state.Digest([]string{c.apiURL, c.sandboxURL, c.domain, c.key.Value})[:16]}
}

func (c *conn) Checks() []report.Check {
	checks := []report.Check{fault.Passed("token", "%s accepted %s", c.apiURL, c.key.Place)}
	name, manifest := c.target.Name, c.target.Manifest
	if manifest.Privilege != capability.PrivilegeRoot {
		checks = append(checks, provider.Contradiction(name, "privilege",
			"E2B's stock account has sudo with no password", string(manifest.Privilege), "root"))
	}
	if manifest.Cost == capability.CostFreeLocal {
		checks = append(checks, provider.Contradiction(name, "cost",
			"E2B bills each second of a sandbox", string(manifest.Cost), "bounded-cloud"))
	}
	return checks
}

// call is the only place where the key is sent.
func (c *conn) call(ctx context.Context, method, path string, body []byte, step string) (provider.Reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.apiURL+path, bytes.NewReader(body))
	if err != nil {
		return provider.Reply{}, c.client.Lost(ctx, step, err)
	}
	request.Header.Set("X-API-Key", c.key.Value)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if path == createPath {
		// Not every server honours the key. Under its usual spelling, net/http would repeat the request unseen.
		request.Header["idempotency-key"] = []string{c.runID}
	}
	return c.client.SendPatiently(request, step)
}

func messageOf(reply provider.Reply) string {
	var body struct{ Message string }
	json.Unmarshal(reply.Body, &body)
	return body.Message
}

func (c *conn) explain(reply provider.Reply, step string) *report.Error {
	said := messageOf(reply)
	switch {
	case reply.IsHTML():
	case reply.Status == http.StatusUnauthorized:
		return fault.New(report.AuthRejected, c.key.Repair,
			"E2B rejected %s, which is wrong or revoked: %s", c.key.Place, c.client.Quote(said))
	case reply.Status == http.StatusForbidden && isBlocked(said):
		return fault.New(report.AccountUnavailable, fault.Ours("smoke %s --doctor", c.target.Name),
			"the key is good, but E2B has blocked its team and would not %s: %s. See https://e2b.dev/dashboard",
			step, c.client.Quote(said))
	case reply.Status == http.StatusForbidden:
		return fault.New(report.AuthRejected, c.key.Repair,
			"E2B does not allow %s to %s: %s", c.key.Place, step, c.client.Quote(said))
	}
	return c.client.Unexpected(reply, step, said)
}

// isBlocked knows E2B's words for a team that it has blocked or banned, as for an unpaid bill.
func isBlocked(said string) bool {
	return strings.Contains(said, "team is blocked") || strings.Contains(said, "team is banned")
}
