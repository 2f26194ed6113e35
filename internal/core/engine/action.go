package engine

import (
	"context"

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
	Action Action
}

// An Action does one thing to a target. It calls Job.Admit and then Permit.Open, and works with the
// session. It is called even if the target's file can't be read, in which case Admit says so.
// It can replace an error of those steps, but it can't remove one.
type Action func(ctx context.Context, j *Job) error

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
	// Risk adds to what a person is shown before a change.
	Risk      Risk
	Freshness Freshness

	// Unfit is why no whole plan could be made. The refusal is still audited with the plan's classes.
	Unfit error
	// First and Last are the action's own objections. The manifest is heard between them.
	First, Last Objection
	// Approval says how to get a person's consent. Without it, a plan that needs one is refused.
	Approval *Approval
}

// A Risk is what the classes of a plan can't say. Every field may be empty.
type Risk struct {
	// Text stands in place of the line that is made from the classes.
	Text string
	// Kept says what stays on the target.
	Kept string
	// Also are further effects.
	Also []string
	// Workspace is the folder that the action works on, if that is not the target's.
	Workspace *string
}

// Freshness says how a change gets its fresh doctor.
type Freshness struct {
	// Doctor, if not nil, runs first on the same connection. The freshness check still follows it.
	Doctor *Doctor
	// IgnoreDeclaredFailures lets a doctor count although its declared checks failed.
	IgnoreDeclaredFailures bool
	// IgnoreHealth lets a doctor count if its identity, login and privilege passed.
	IgnoreHealth bool
	// WhenStale, if not nil, is the next command for a stale doctor.
	WhenStale *report.Next
}

// A Doctor is a read-only examination that comes before an action's own work.
type Doctor struct {
	Plan Plan
	// OnlyIfStale leaves it out while the last doctor is fresh.
	OnlyIfStale bool
	Examine     func(context.Context, *Session) error
	// Record gets the verdict, or the error that kept the doctor from connecting. It returns the one to report.
	Record func(error) error
}

// An Objection refuses a plan, or says why a person must agree to it.
type Objection struct {
	Refusal error
	Reasons []approval.Reason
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
