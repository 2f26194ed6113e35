package e2blane

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/report"
)

const (
	createPath = "/v2/sandboxes"
	// olderCreatePath is all that some self-hosted servers have.
	olderCreatePath = "/sandboxes"
	stockTemplate   = "base"
)

var (
	sandboxID  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9]{1,64}$`) })
	plainToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[!-~]+$`) })
	// oldestAgent is the first envd that can close a process's stdin.
	oldestAgent = []int{0, 5, 2}
)

// A createRequest names every setting, since E2B's defaults are open.
type createRequest struct {
	TemplateID string            `json:"templateID"`
	Timeout    int               `json:"timeout"`
	Metadata   map[string]string `json:"metadata"`
	// The newer call is always secured, and has no such field.
	Secure        bool `json:"secure,omitempty"`
	AutoPause     bool `json:"autoPause"`
	AllowInternet bool `json:"allow_internet_access"`
	Network       struct {
		AllowPublicTraffic bool `json:"allowPublicTraffic"`
	} `json:"network"`
}

// A sandbox is what E2B says of one. A setting that it leaves out is nil.
type sandbox struct {
	SandboxID, EnvdVersion, EnvdAccessToken, Domain string
	Metadata                                        map[string]string
	StartedAt, EndAt                                time.Time
	CPUCount, MemoryMB                              int
	AllowInternetAccess                             *bool
	Network                                         struct {
		AllowPublicTraffic *bool
		AllowOut           []string
	}
	Lifecycle struct{ OnTimeout string }
}

func (c *conn) Create(ctx context.Context, request cloud.Request) (cloud.Creation, error) {
	c.lane.env.Progress(c.target.Name, "starting a sandbox")
	c.expires = time.Now().Add(request.Lifetime)
	made, outcome, err := c.askForSandbox(ctx, createRequest{
		TemplateID: cmp.Or(c.target.Template, stockTemplate),
		Timeout:    int(request.Lifetime.Seconds()),
		Metadata:   request.Labels.Tags(),
	})
	if err == nil {
		err = c.accept(ctx, made, request)
	}
	return cloud.Creation{Outcome: outcome, ID: made.SandboxID}, err
}

// accept connects to a sandbox only if E2B describes it as it was asked for.
func (c *conn) accept(ctx context.Context, made sandbox, request cloud.Request) error {
	c.client.Hidden = append(c.client.Hidden, made.EnvdAccessToken)
	seen, exists, err := c.describe(ctx, made.SandboxID)
	if err != nil {
		return err
	}
	if !exists {
		return c.client.Unavailable("the sandbox was gone as soon as E2B had created it")
	}
	if flaw := c.flawOf(made, seen, request.Labels, request.Lifetime); flaw != "" {
		refusal := fault.New(report.BackendUnavailable, fault.Ours("show %s", c.target.Name),
			"the sandbox was killed before anything ran in it: %s", flaw)
		refusal.Retriable, refusal.NeedsHuman = false, true
		return refusal
	}
	c.agent = &agent{client: c.client, url: c.agentURL(made), sandboxID: made.SandboxID, token: made.EnvdAccessToken}
	return nil
}

func (c *conn) askForSandbox(ctx context.Context, request createRequest) (sandbox, cloud.Outcome, error) {
	const step = "create the sandbox"
	if ctx.Err() != nil {
		return sandbox{}, cloud.NotAsked, c.client.Lost(ctx, step, ctx.Err())
	}
	body, _ := json.Marshal(request)
	reply, err := c.call(ctx, http.MethodPost, createPath, body, step)
	if reply.Status == http.StatusNotFound || reply.Status == http.StatusMethodNotAllowed {
		request.Secure = true
		body, _ = json.Marshal(request)
		reply, err = c.call(ctx, http.MethodPost, olderCreatePath, body, step)
	}
	if err != nil {
		return sandbox{}, cloud.Unanswered, err
	}
	var made sandbox
	if reply.Status/100 == 2 && json.Unmarshal(reply.Body, &made) == nil && sandboxID().MatchString(made.SandboxID) {
		return made, cloud.Created, nil
	}
	outcome := cloud.Unanswered
	switch reply.Status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusTooManyRequests:
		outcome = cloud.Declined
	}
	return sandbox{}, outcome, c.explainCreate(reply, step, request.TemplateID)
}

func (c *conn) explainCreate(reply provider.Reply, step, template string) error {
	name, said := c.target.Name, c.client.Quote(messageOf(reply))
	_, namesWait := reply.RetryAfter()
	switch {
	case reply.IsHTML(), isBlocked(said):
	case reply.Status == http.StatusTooManyRequests && !namesWait:
		return fault.New(report.BackendUnavailable, fault.Ours("cleanup %s", name),
			"E2B's limit on sandboxes at once is reached: %s", said)
	case reply.Status == http.StatusNotFound,
		reply.Status == http.StatusForbidden && strings.Contains(said, "template"):
		return fault.New(report.ConfigInvalid, fault.Ours("set %s %s", name, "template="+stockTemplate),
			"E2B has no template %s for this key: %s", template, said)
	case reply.Status == http.StatusBadRequest:
		refusal := fault.New(report.BackendUnavailable, fault.Ours("show %s", name), "E2B would not %s: %s", step, said)
		refusal.Retriable, refusal.NeedsHuman = false, true
		return refusal
	}
	return c.explain(reply, step)
}

// flawOf holds what E2B says of a sandbox against what was asked for.
func (c *conn) flawOf(made, seen sandbox, ours cloud.Labels, lifetime time.Duration) string {
	isOff := func(setting *bool) bool { return setting != nil && !*setting }
	// E2B's own start time keeps our clock out of this.
	lives := seen.EndAt.Sub(cmp.Or(seen.StartedAt, time.Now()))
	isLarge := seen.CPUCount > mostCores || seen.MemoryMB > mostMemoryMiB
	switch {
	case !isOff(seen.AllowInternetAccess) || len(seen.Network.AllowOut) > 0:
		return "E2B does not say that its outbound traffic is off"
	case !isOff(seen.Network.AllowPublicTraffic):
		return "E2B does not say that its ports are closed to the public"
	case !plainToken().MatchString(made.EnvdAccessToken):
		return "it came with no access token, so anyone who knew its id could enter"
	case seen.EndAt.IsZero() || lives > lifetime+time.Minute || seen.Lifecycle.OnTimeout == "pause":
		return "E2B does not say that it ends at its lifetime"
	case cloud.LabelsFrom(seen.Metadata) != ours:
		return "it lacks the labels by which cleanup would find it"
	case isLarge && c.target.Manifest.Cost != capability.CostMeteredCloud:
		return "its template is larger than the ceiling on cost allows for; that needs manifest.cost = metered-cloud"
	case isOlder(made.EnvdVersion, oldestAgent):
		version := strconv.Quote(c.client.Quote(made.EnvdVersion))
		return "its template has envd " + version + ", and 0.5.2 or later is needed; build the template again"
	case made.Domain != "" && !domainName().MatchString(made.Domain):
		return "E2B gave it an address that is no domain name"
	}
	return ""
}

func isOlder(version string, least []int) bool {
	var numbers []int
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part)
		numbers = append(numbers, number)
	}
	return slices.Compare(numbers, least) < 0
}

func (c *conn) agentURL(made sandbox) string {
	switch domain := cmp.Or(made.Domain, c.domain); {
	case c.sandboxURL != "":
		return c.sandboxURL
	case domain == usualDomain:
		return "https://sandbox." + domain
	default:
		return "https://" + agentPort + "-" + made.SandboxID + "." + domain
	}
}
