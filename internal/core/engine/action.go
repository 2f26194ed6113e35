package engine

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/report"
)

// A Command is an action that is to be performed on each target of a selection.
type Command struct {
	Name string
	// Mode is what the report says. Unless it is report.Mutating, no target is changed.
	Mode report.Mode
	// Params are for the audit log.
	Params string
	// Strict makes every warning a failure.
	Strict bool
	// Wait is how long to keep trying after a retriable error.
	Wait time.Duration
	// Together works on every target at once, for actions that wait for each other.
	Together bool
	// New makes the action for one target.
	New func() Action
	// Doctor, if not nil, makes a read-only action that runs first on the same
	// connection. The freshness check then comes after it, and is never left out.
	Doctor func() Action
	// DoctorIfStale leaves that doctor out while the last one is fresh.
	DoctorIfStale bool
}

// An Action is one thing that can be done to a target. It keeps its own state.
type Action interface {
	// Plan says what would happen to the target. It connects to nothing.
	Plan(ctx context.Context, j *Job) (Plan, error)
	// Execute runs once the manifest, the approval, the audited intent, the lease
	// and freshness are in place. A dry run never executes a plan that changes anything.
	Execute(ctx context.Context, j *Job, session *Session) error
	// Finish runs on every path, even if Plan did not. It returns the error to
	// report. It can replace an error, but it can't remove one.
	Finish(j *Job, err error) error
}

// An Effect is the most that an action does to its target.
type Effect int

const (
	// Changes needs a fresh doctor, a lease and an audited intent.
	Changes Effect = iota
	// RemovesLeftovers needs no doctor, since a full disk may be the very thing to
	// cure. The action can run only the cleanup probe, and sweep sandboxes.
	RemovesLeftovers
	// Reads can run only probes that change nothing, and list leftovers.
	Reads
)

// A Plan is what an action would do to one target. The zero value is the strictest.
type Plan struct {
	// Effect is raised to Changes if a class or a probe goes beyond it.
	Effect Effect
	// Probes are the ids of all that the action may run.
	Probes []string
	// Classes are added to those of the probes. A plan with no class at all is refused.
	Classes []capability.Class
	// Params, if not empty, stand in the audit log in place of the command's.
	Params string
	// Subject names the action in a refusal. The default is the command's name.
	Subject string
	// Amend, if not nil, adds to what a person is shown before a change.
	Amend func(*report.Plan)
	// MendsService lets a doctor count although its declared checks failed.
	MendsService bool
	// WhenStale, if not nil, is the next command for a stale doctor.
	WhenStale *report.Next

	// First and Last are the action's own objections. The manifest is heard between them.
	First, Last Objection
	// Approval says how to get a person's consent. Without it, a plan that needs one is refused.
	Approval *Approval
}

// An Objection refuses a plan, or says why a person must agree to it.
type Objection struct {
	Refusal   error
	Crossings []approval.Crossing
}

// MutatingUnless is the mode of a command that has a --dry-run flag.
func MutatingUnless(dryRun bool) report.Mode {
	if dryRun {
		return report.DryRun
	}
	return report.Mutating
}

// DefaultTimeout is the time that each target gets, unless a Selection says otherwise.
const DefaultTimeout = inventory.DefaultTimeout
