package railwaylane

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
)

// These are all the operations that the lane sends. None can return a variable's value.
const (
	projectTokenQuery = `query ProjectToken { projectToken { projectId environmentId } }`
	accountQuery      = `query Account { me { name } }`
	workspaceQuery    = `query Workspace { apiToken { workspaces { id name } } }`

	environmentQuery = `query Environment($environmentId: String!, $after: String) {
			environment(id: $environmentId) { name projectId
		serviceInstances(first: 100, after: $after) { pageInfo { hasNextPage endCursor }
			edges { node { serviceId serviceName healthcheckPath
			latestDeployment { id status } activeDeployments { id status instances { id status } }
			domains { serviceDomains { domain }
			customDomains { domain status { verified certificateStatus } } } } } } } }`
	variableNamesQuery = `query VariableNames($environmentId: String!, $after: String) {
			environment(id: $environmentId) {
		variables(first: 500, after: $after) { pageInfo { hasNextPage endCursor }
			edges { node { name serviceId isSealed } } } } }`

	deploymentsQuery = `query Deployments($projectId: String!, $environmentId: String!, $serviceId: String!) {
		deployments(input: {projectId: $projectId, environmentId: $environmentId, serviceId: $serviceId}, first: 25) {
			edges { node { id status createdAt canRollback meta instances { id status } } } }
		serviceInstance(environmentId: $environmentId, serviceId: $serviceId) {
			activeDeployments { id status createdAt canRollback meta instances { id status } } } }`
	deploymentQuery = `query Deployment($id: String!) { deployment(id: $id) { id status instances { id status } } }`
	buildLogQuery   = `query BuildLog($id: String!) { buildLogs(deploymentId: $id, limit: 500) { message } }`
	startLogQuery   = `query StartLog($id: String!) { deploymentLogs(deploymentId: $id, limit: 100) { message } }`

	rollbackMutation = `mutation Rollback($id: String!) { deploymentRollback(id: $id) }`
)

// proxiesQuery asks for several services in one request. Their ids have passed isID.
func proxiesQuery(services []service) string {
	var fields strings.Builder
	for i, s := range services {
		fmt.Fprintf(&fields,
			"%s: tcpProxies(environmentId: $environmentId, serviceId: %q) { domain proxyPort } ",
			proxiesAlias(i), s.ServiceID)
	}
	return "query Proxies($environmentId: String!) { " + fields.String() + "}"
}

func proxiesAlias(i int) string {
	if i == 0 {
		return "tcpProxies"
	}
	return fmt.Sprint("tcpProxies", i)
}

type variables struct {
	Project     string `json:"projectId,omitempty"`
	Environment string `json:"environmentId,omitempty"`
	Service     string `json:"serviceId,omitempty"`
	ID          string `json:"id,omitempty"`
	After       string `json:"after,omitempty"`
}

type service struct {
	ServiceID, ServiceName, HealthcheckPath string
	LatestDeployment                        *deployment
	ActiveDeployments                       []deployment
	Domains                                 struct {
		ServiceDomains []struct{ Domain string }
		CustomDomains  []customDomain
	}
}

type customDomain struct {
	Domain string
	Status struct{ CertificateStatus string }
}

func (s service) domains() []string {
	var names []string
	for _, d := range s.Domains.ServiceDomains {
		names = append(names, d.Domain)
	}
	for _, d := range s.Domains.CustomDomains {
		names = append(names, d.Domain)
	}
	return names
}

type deployment struct {
	ID, Status  string
	CreatedAt   time.Time
	CanRollback bool
	Meta        json.RawMessage
	Instances   []instance
}

type instance struct{ Status string }

func (d deployment) count(statuses ...string) (n int) {
	for _, i := range d.Instances {
		if slices.Contains(statuses, i.Status) {
			n++
		}
	}
	return n
}

// state looks at the instances too, since a deployment stays SUCCESS after they have ended.
func (d deployment) state() lane.DeploymentState {
	switch d.Status {
	case "INITIALIZING", "QUEUED", "WAITING", "BUILDING", "DEPLOYING":
		return lane.StateUnderWay
	case "NEEDS_APPROVAL":
		return lane.StateAwaitsPerson
	case "SLEEPING":
		return lane.StateServing
	case "FAILED", "CRASHED":
		return lane.StateFailed
	case "REMOVING", "REMOVED", "SKIPPED":
		return lane.StateRetired
	case "SUCCESS":
		return d.instancesState()
	}
	return lane.StateUnknown
}

func (d deployment) instancesState() lane.DeploymentState {
	switch {
	case d.count("RUNNING") > 0:
		return lane.StateServing
	case d.count("CREATED", "INITIALIZING", "RESTARTING") > 0:
		return lane.StateUnderWay
	case d.count("CRASHED", "EXITED", "STOPPED") > 0:
		return lane.StateFailed
	}
	return lane.StateUnknown
}

// describe is the status, and what the instances add to it.
func (d deployment) describe() string {
	if d.Status != "SUCCESS" {
		return d.Status
	}
	var others []string
	for _, i := range d.Instances {
		if i.Status != "RUNNING" && !slices.Contains(others, i.Status) {
			others = append(others, i.Status)
		}
	}
	text := fmt.Sprintf("SUCCESS, with %d of %d instances running", d.count("RUNNING"), len(d.Instances))
	if len(others) > 0 {
		text += " (" + strings.Join(others, ", ") + ")"
	}
	return text
}
