// Package cloud drives a sandbox that a provider rents out by the second.
//
// A lane supplies a Service, which speaks the provider's protocol, and embeds a Driver in its connection. The Driver
// holds what is the same everywhere: a connection gets one sandbox, what can't be run is refused before anything is
// billed, only sandboxes with our labels are ended, and an end that was not confirmed is an error.
package cloud

import (
	"context"
	"errors"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Service is one provider's calls, for one connection. Its errors name their cause and the next command.
type Service interface {
	// Admit refuses a command that the provider can't carry, or hosts that it can't limit a sandbox to.
	Admit(command Process, allowHosts []string) error
	// Create is called at most once. Even with an error, it says what may now exist.
	Create(ctx context.Context, request Request) (Creation, error)
	// Exec runs a process in the created sandbox, to its end.
	Exec(ctx context.Context, process Process, streams lane.Streams) (lane.Exit, error)
	// Stop asks once for the created sandbox to end, and does not wait.
	Stop(ctx context.Context)

	// List returns the running sandboxes that have the labels. It may return others too, and some twice.
	List(ctx context.Context, wanted Labels) ([]Sandbox, error)
	// LookUp returns a sandbox's labels, or that it has ended. It need not find labels other than those wanted.
	LookUp(ctx context.Context, id string, wanted Labels) (has Labels, hasEnded bool, err error)
	// Kill returns nil only once the provider says that the sandbox has ended.
	Kill(ctx context.Context, id string) error

	// Quote makes one short line of a sandbox's words, without the credentials.
	Quote(text string) string
	// Disconnect is the last call.
	Disconnect()
}

// A Request is for a sandbox that may reach only AllowHosts, and that the provider ends after its Lifetime.
type Request struct {
	Labels     Labels
	Lifetime   time.Duration
	AllowHosts []string
}

// A Creation is what is known of the request for a sandbox.
type Creation struct {
	Outcome Outcome
	ID      string // only if it was Created
}

// An Outcome tells Close what it has to look for.
type Outcome int

const (
	NotAsked   Outcome = iota
	Created            // the reply named a sandbox
	Declined           // the provider said no
	Unanswered         // a sandbox may exist, or may yet come to
)

// A Process is one program to start in the sandbox.
type Process struct {
	Kind  Kind
	Step  string // completes "to …" in an error
	Argv  []string
	Dir   string // where a Command starts
	Env   map[string]string
	Limit time.Duration // the provider kills it soon after this, even if we are gone
}

// A Kind says whose program a Process is.
type Kind int

const (
	Probe   Kind = iota
	Command      // the user's, which may leave children behind
	Helper       // ours, which moves a folder
)

// ExitKilled is the status of a process that was killed.
const ExitKilled = 128 + 9

// ErrPastLimit is Exec's word that a process reached its Limit, or a Command the sandbox's lifetime.
var ErrPastLimit = errors.New("the process reached its time limit")

// A Provider is what the Driver must know of a Service.
type Provider struct {
	Name       string
	Credential Credential

	// PrepareScript makes the folders, if the lane's other scripts do not.
	PrepareScript string
	// UnpackScript reads an archive into the folder $0.
	UnpackScript string
	// PackScript writes an archive of the folder $0. The default is transfer.PackScript.
	PackScript string

	// ProbeLifetime, if not zero, replaces the target's lifetime for a sandbox that runs only probes.
	ProbeLifetime time.Duration

	CreateTime   time.Duration // for a command's sandbox to start; zero if Create has limits of its own
	TransferTime time.Duration // for one folder to be sent or fetched
	SettleTime   time.Duration // for a sandbox whose Create got no reply to be listed
	PollEvery    time.Duration
}

// A Credential is the provider's own, which never enters a sandbox.
type Credential struct {
	Noun      string // "key" or "token"
	Variables []string
	Secret    string
}

// A Driver is the Probe, Run, Leftovers, Sweep and Close of one connection.
type Driver struct {
	service  Service
	provider Provider
	env      lane.Env
	target   targets.Target
	runID    string

	tried    bool // a sandbox was wanted, or the connection is closed: none may be made now
	creation Creation
	ready    bool // Create found no fault, so the sandbox may be used
	closed   bool
	closeErr error
}

// NewDriver calls nothing.
func NewDriver(service Service, provider Provider, env lane.Env, spec lane.Spec) *Driver {
	return &Driver{service: service, provider: provider, env: env, target: spec.Target, runID: spec.RunID}
}

// Start makes the connection's one sandbox. Whatever goes wrong, Close removes it.
func (d *Driver) Start(ctx context.Context, lifetime time.Duration, allowHosts []string) error {
	if d.tried {
		return fault.New(report.BackendUnavailable, fault.Ours("cleanup %s", d.target.Name),
			"this run has already asked %s for its one sandbox", d.provider.Name)
	}
	d.tried = true
	labels, err := d.labels(d.runID)
	if err != nil {
		return err
	}
	d.creation, err = d.service.Create(ctx, Request{Labels: labels, Lifetime: lifetime, AllowHosts: allowHosts})
	d.ready = err == nil
	return err
}

func (d *Driver) lifetime() time.Duration { return limits.For(d.target).Lifetime }

// WholeSeconds rounds up, since providers take no finer limit.
func WholeSeconds(d time.Duration) time.Duration {
	return (d + time.Second - 1).Truncate(time.Second)
}
