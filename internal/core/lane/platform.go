package lane

import (
	"context"
	"errors"
	"io"

	"github.com/spark-remote/spark-remote/report"
)

// A Platform is a Conn to a provider that builds and hosts a service. It only reads.
type Platform interface {
	// Survey makes a doctor's checks.
	Survey(context.Context) ([]report.Check, error)
	// Service describes the target's service as it is now.
	Service(context.Context) (Service, error)
	Deployment(ctx context.Context, id string) (Deployment, error)
	// Log returns the redacted end of what a deployment's build and start have printed.
	Log(ctx context.Context, id string) ([]string, error)
}

// A Deployer is a Platform that can be changed. It sends each request once, and never again.
type Deployer interface {
	Platform
	// Upload starts a deployment of a tar archive, which keeps the note.
	Upload(ctx context.Context, archive io.Reader, note string) (id string, err error)
	// RollBack starts a new deployment that is like an earlier one.
	RollBack(ctx context.Context, id string) error
}

// ErrMayHaveActed is the cause of a Deployer's error if the request may have been carried out.
var ErrMayHaveActed = errors.New("the request may have been carried out")

// A Service is one app on a Platform.
type Service struct {
	Provider string
	Address  string   // its environment and its name
	Health   string   // what the provider checks at a deploy
	Public   []string // its domains
	// RollbackCaveat is what else the provider's rollback changes, and what it needs.
	RollbackCaveat string
	Deployments    []Deployment // newest first
	Live           string       // the id of the one that serves, if any does
}

// A Deployment is one attempt to make a release live.
type Deployment struct {
	ID          string
	State       DeploymentState
	Status      string // the provider's own word
	CanRollBack bool
	// PartlyServes says that it has failed, but some of its replicas still run.
	PartlyServes bool
	Metadata     string // holds the note of its upload
	// Source is the same for a deployment and for a rollback to it. It is empty if the provider does not say.
	Source string
}

// A DeploymentState is how we read a provider's status.
type DeploymentState int

// The states.
const (
	StateUnknown DeploymentState = iota
	StateUnderWay
	StateAwaitsPerson
	StateServing
	StateFailed
	StateRetired
	StateSkipped // the provider chose not to build it
)
