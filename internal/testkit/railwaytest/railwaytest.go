// Package railwaytest is a stand-in for Railway's API, on loopback. It has one environment
// with the service web. An upload's file named status says how its deployment ends.
//
// It is written from Railway's schema and documentation. It is not the service.
package railwaytest

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// The ids of what it holds.
const (
	Environment = "0b6f1c52-7d1e-4c58-9a57-3f0e8d2c4a11"
	project     = "5e0c7a1d-2b3f-4d6e-8f90-1a2b3c4d5e6f"
	service     = "9d8c7b6a-5f4e-4d3c-b2a1-0f9e8d7c6b5a"
)

// A Server knows a project token and a workspace token.
type Server struct {
	URL, ProjectToken, WorkspaceToken string

	mu          sync.Mutex // guards the rest
	domain      string
	habits      Habits
	faults      map[string]testenv.HTTPFault
	requests    []string
	deployments []*deployment // newest first
	uploaded    []string
}

// Habits are the service's settings, and the points on which Railway's sources allow two readings.
type Habits struct {
	Schedule      string   // the dashboard's cron schedule
	FileSchedule  string   // one from railway.toml, which only a deployment's meta shows
	Instances     []string // the statuses of a new deployment's instances, if not the usual one
	OffersCrashed bool     // a deployment that crashed and was then removed can be rolled back to
}

// Adopt replaces the service's habits.
func (s *Server) Adopt(habits Habits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.habits = habits
}

// Push adds deployments that have ended without going live, as SKIPPED or FAILED.
func (s *Server) Push(count int, status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range count {
		s.finish(s.begin(status, json.RawMessage(`{"branch":"main"}`)))
	}
}

type deployment struct {
	ID          string          `json:"id"`
	Status      string          `json:"status"`
	CreatedAt   time.Time       `json:"createdAt"`
	CanRollback bool            `json:"canRollback"`
	Meta        json.RawMessage `json:"meta"`
	Instances   []instance      `json:"instances"`
	endsAs      string
}

type instance struct {
	Status string `json:"status"`
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{ProjectToken: rand.Text(), WorkspaceToken: rand.Text(), faults: map[string]testenv.HTTPFault{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /graphql/v2", s.graphQL)
	uploadRoute := "POST /project/" + project + "/environment/" + Environment + "/up"
	mux.HandleFunc(uploadRoute, func(w http.ResponseWriter, r *http.Request) {
		s.handle(w, r, "Upload", s.upload)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/graphql/v2"
	return s
}

// Environ points a client here, with the project token.
func (s *Server) Environ() []string {
	return []string{"RAILWAY_GRAPHQL_ENDPOINT=" + s.URL, "RAILWAY_TOKEN=" + s.ProjectToken}
}

// Inject makes an operation, or "Upload", fail. A nil fault mends it.
func (s *Server) Inject(operation string, fault testenv.HTTPFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[operation] = fault
}

// Publish gives the service a custom domain, whose certificate has failed, and a TCP proxy.
func (s *Server) Publish(domain string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.domain = domain
}

// DeployFromElsewhere starts a deployment, as a push to a repository would.
func (s *Server) DeployFromElsewhere() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin("SUCCESS", json.RawMessage(`{"branch":"main"}`))
}

// Requests counts those for the operations, or all if none is named.
func (s *Server) Requests(operations ...string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	isOther := func(name string) bool { return len(operations) > 0 && !slices.Contains(operations, name) }
	return len(slices.DeleteFunc(slices.Clone(s.requests), isOther))
}

// Uploaded lists the names in the latest upload.
func (s *Server) Uploaded() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.uploaded
}

// Refusal is Railway's answer to a bad token, and to a missing right.
const Refusal = `{"errors":[{"message":"Not Authorized","extensions":{"code":"INTERNAL_SERVER_ERROR"}}],"data":null}`

func (s *Server) handle(w http.ResponseWriter, r *http.Request, operation string, serve http.HandlerFunc) {
	s.mu.Lock()
	s.requests = append(s.requests, operation)
	fault := s.faults[operation]
	s.mu.Unlock()
	locked := func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		serve(w, r)
	}
	isKnown := r.Header.Get("Project-Access-Token") == s.ProjectToken ||
		r.Header.Get("Authorization") == "Bearer "+s.WorkspaceToken
	switch {
	case fault != nil:
		fault(w, r, locked)
	case !isKnown || operation == "Account":
		io.WriteString(w, Refusal)
	default:
		locked(w, r)
	}
}

var (
	operationName = regexp.MustCompile(`^\w+ (\w+)`)
	pageSize      = regexp.MustCompile(`first: (\d+)`)
)

func (s *Server) graphQL(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Query     string
		Variables struct{ ID, After string }
	}
	json.NewDecoder(r.Body).Decode(&asked)
	operation := operationName.FindStringSubmatch(asked.Query)[1]
	s.handle(w, r, operation, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":{%s}}`, s.data(operation, asked.Query, asked.Variables.ID, asked.Variables.After))
	})
}

func encode[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}

func (s *Server) data(operation, query, id, after string) string {
	isInactive := func(d *deployment) bool { return d.Status != "SUCCESS" && d.Status != "CRASHED" }
	active := slices.DeleteFunc(slices.Clone(s.deployments), isInactive)
	named := cmp.Or(slices.DeleteFunc(slices.Clone(s.deployments), func(d *deployment) bool { return d.ID != id })...)
	switch operation {
	case "ProjectToken":
		return fmt.Sprintf(`"projectToken":{"projectId":%q,"environmentId":%q}`, project, Environment)
	case "Workspace":
		return `"apiToken":{"workspaces":[{"id":"w","name":"team"}]}`
	case "Environment":
		return s.environment(after, active)
	case "VariableNames":
		return `"environment":{"variables":{"edges":[{"node":{"name":"DATABASE_URL"}}]}}`
	case "Proxies":
		if s.domain != "" {
			return `"tcpProxies":[{"domain":"proxy.test","proxyPort":5432}],"tcpProxies1":[]`
		}
		return `"tcpProxies":[],"tcpProxies1":[]`
	case "Deployments":
		var edges []string
		for _, d := range s.deployments {
			if !strings.Contains(query, "notIn: ["+d.Status+"]") {
				edges = append(edges, fmt.Sprintf(`{"node":%s}`, encode(d)))
			}
		}
		most, _ := strconv.Atoi(pageSize.FindStringSubmatch(query)[1])
		edges = edges[:min(most, len(edges))]
		return fmt.Sprintf(`"deployments":{"edges":[%s]},"serviceInstance":{"activeDeployments":%s}`,
			strings.Join(edges, ","), encode(active))
	case "Deployment":
		s.finish(named)
		return fmt.Sprintf(`"deployment":%s`, encode(named))
	case "BuildLog":
		return `"buildLogs":[{"message":"NPM_TOKEN=plum-river-7731"},{"message":"error: no such module"}]`
	case "StartLog":
		return `"deploymentLogs":[]`
	case "Rollback":
		s.begin("SUCCESS", named.Meta)
		return `"deploymentRollback":true`
	}
	return ""
}

// environment has a page for each service.
func (s *Server) environment(after string, active []*deployment) string {
	node := `"serviceId":"db-1","serviceName":"db"`
	if after != "" {
		domains := ""
		if s.domain != "" {
			const failed = `{"domain":%q,"status":{"certificateStatus":"CERTIFICATE_STATUS_TYPE_ISSUE_FAILED"}}`
			domains = fmt.Sprintf(failed, s.domain)
		}
		node = fmt.Sprintf(`"serviceId":%q,"serviceName":"web","healthcheckPath":"/healthz","cronSchedule":%q,`+
			`"latestDeployment":%s,"activeDeployments":%s,"domains":{"customDomains":[%s]}`,
			service, s.habits.Schedule, encode(cmp.Or(s.deployments...)), encode(active), domains)
	}
	return fmt.Sprintf(`"environment":{"name":"production","projectId":%q,`+
		`"serviceInstances":{"pageInfo":{"hasNextPage":%t,"endCursor":"1"},"edges":[{"node":{%s}}]}}`,
		project, after == "", node)
}

func (s *Server) begin(endsAs string, meta json.RawMessage) *deployment {
	d := &deployment{
		ID: strings.ToLower(rand.Text()), Status: "BUILDING", CreatedAt: time.Now(), Meta: meta, endsAs: endsAs,
	}
	s.deployments = slices.Insert(s.deployments, 0, d)
	return d
}

// finish ends a build when it is first asked about. One that went live replaces the others.
func (s *Server) finish(d *deployment) {
	if d.Status != "BUILDING" {
		return
	}
	if d.endsAs == "SUCCESS" || d.endsAs == "CRASHED" {
		for _, other := range s.deployments {
			if other.Status == "SUCCESS" || other.Status == "CRASHED" {
				other.CanRollback = other.Status == "SUCCESS" || s.habits.OffersCrashed
				other.Status, other.Instances = "REMOVED", nil
			}
		}
		d.Instances = s.instances(d.endsAs)
	}
	d.Status = d.endsAs
}

func (s *Server) instances(endsAs string) []instance {
	statuses := s.habits.Instances
	if statuses == nil && endsAs == "SUCCESS" {
		statuses = []string{"RUNNING"}
	} else if statuses == nil {
		statuses = []string{"CRASHED"}
	}
	var all []instance
	for _, status := range statuses {
		all = append(all, instance{status})
	}
	return all
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request) {
	unzipped, err := gzip.NewReader(r.Body)
	if err != nil || r.URL.Query().Get("serviceId") != service {
		http.Error(w, `{"message":"bad upload"}`, http.StatusBadRequest)
		return
	}
	endsAs, archive := "SUCCESS", tar.NewReader(unzipped)
	s.uploaded = nil
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		s.uploaded = append(s.uploaded, header.Name)
		if text, _ := io.ReadAll(archive); header.Name == "./status" {
			endsAs = string(text)
		}
	}
	const meta = `{"cliMessage":%q,"skippedReason":%q,"serviceManifest":{"deploy":{"cronSchedule":%q}}}`
	reason := ""
	if endsAs == "SKIPPED" {
		reason = "No changes to watched files"
	}
	d := s.begin(endsAs, fmt.Appendf(nil, meta, r.URL.Query().Get("message"), reason, s.habits.FileSchedule))
	fmt.Fprintf(w, `{"deploymentId":%q}`, d.ID)
}
