package railwaylane

import (
	"fmt"
	"strings"
)

// These are all the operations that the lane sends. None can return a variable's value.
const (
	projectTokenQuery = `query ProjectToken { projectToken { projectId environmentId } }`
	accountQuery      = `query Account { me { name } }`
	workspaceQuery    = `query Workspace { apiToken { workspaces { id name } } }`

	environmentQuery = `query Environment($environmentId: String!, $after: String) {
			environment(id: $environmentId) { name projectId
		serviceInstances(first: 100, after: $after) { pageInfo { hasNextPage endCursor }
			edges { node { serviceId serviceName healthcheckPath cronSchedule
			latestDeployment { id status meta instances { id status } }
			activeDeployments { id status meta instances { id status } }
			domains { serviceDomains { domain }
			customDomains { domain status { verified certificateStatus } } } } } } } }`
	variableNamesQuery = `query VariableNames($environmentId: String!, $after: String) {
			environment(id: $environmentId) {
		variables(first: 500, after: $after) { pageInfo { hasNextPage endCursor }
			edges { node { name serviceId isSealed } } } } }`

	// Each push that watch paths decline adds a SKIPPED record, and those would crowd out the ones that served.
	deploymentsQuery = `query Deployments($projectId: String!, $environmentId: String!, $serviceId: String!) {
		deployments(first: 100, input: {projectId: $projectId, environmentId: $environmentId, serviceId: $serviceId,
			status: {notIn: [SKIPPED]}}) {
			edges { node { id status createdAt canRollback meta instances { id status } } } }
		serviceInstance(environmentId: $environmentId, serviceId: $serviceId) {
			activeDeployments { id status createdAt canRollback meta instances { id status } } } }`
	deploymentQuery = `query Deployment($id: String!) {
		deployment(id: $id) { id status canRollback meta instances { id status } } }`
	buildLogQuery = `query BuildLog($id: String!) { buildLogs(deploymentId: $id, limit: 500) { message } }`
	startLogQuery = `query StartLog($id: String!) { deploymentLogs(deploymentId: $id, limit: 100) { message } }`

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
	CronSchedule                            string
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
