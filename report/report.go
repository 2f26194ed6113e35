// Package report holds what spark-remote gives back. Its types are the JSON
// that --json prints, and the text output is drawn from the same values.
//
// Later releases add fields and codes. Treat an
// unknown Status or Code as a failure. Every string in a Report has been
// stripped of control codes and redacted, but one that came from a target is
// still that target's claim.
package report

import (
	"time"

	"github.com/spark-remote/spark-remote/capability"
)

// Schema is the version of the JSON form of a Report.
const Schema = 1

// A Report is the whole answer to one command.
type Report struct {
	Schema  int      `json:"schema"`
	Command string   `json:"command"`
	Mode    Mode     `json:"mode"`
	OK      bool     `json:"ok"`
	Results []Result `json:"results"`
	Diff    *Diff    `json:"diff,omitempty"`
	Error   *Error   `json:"error,omitempty"` // a failure that belongs to no target
}

// Mode says whether a command may change its targets.
type Mode string

// The modes.
const (
	ReadOnly Mode = "read-only"
	DryRun   Mode = "dry-run"
	Mutating Mode = "mutating"
)

// Status is the verdict on a Result or a Check.
type Status string

// The statuses. Only a Result is ever Refused, and only a Check is ever Skip.
const (
	Pass    Status = "pass"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Refused Status = "refused"
	Skip    Status = "skip"
)

// A Result is the outcome for one target. It has an Error exactly when its
// Status is Fail or Refused.
type Result struct {
	Target     string               `json:"target"`
	Backend    string               `json:"backend"`
	Status     Status               `json:"status"`
	DurationMS int64                `json:"duration_ms"`
	Tags       []string             `json:"tags,omitempty"`
	Identity   *Identity            `json:"identity,omitempty"`
	Manifest   *capability.Manifest `json:"manifest,omitempty"`
	Plan       *Plan                `json:"plan,omitempty"`
	Probes     []Probe              `json:"probes,omitempty"`
	Facts      Facts                `json:"facts,omitzero"`
	Checks     []Check              `json:"checks,omitempty"`
	Logs       []Log                `json:"logs,omitempty"`
	Cleanup    Cleanup              `json:"cleanup,omitempty"`
	Run        *Run                 `json:"run,omitempty"`
	Deploy     *Deploy              `json:"deploy,omitempty"`
	Vitals     *Vitals              `json:"vitals,omitempty"`
	Error      *Error               `json:"error,omitempty"`
	// LatestDoctor is given by list, show and status. It is nil if there has been none.
	LatestDoctor *LatestDoctor `json:"latest_doctor,omitempty"`
	History      []Transition  `json:"history,omitzero"` // oldest first
}

// Identity says which machine and account a target is.
type Identity struct {
	Host    string   `json:"host,omitempty"`
	Port    int      `json:"port,omitempty"`
	User    string   `json:"user,omitempty"`
	HostKey string   `json:"host_key,omitempty"` // a pinned key's fingerprint, never one merely offered
	Via     []string `json:"via,omitempty"`      // jump hosts, nearest to the client first
	// Instance tells apart what stands behind a sandbox target: a digest of a
	// provider's token id, or a daemon's id.
	Instance string `json:"instance,omitempty"`
}

// A Plan is what a person is shown before a mutation. It is made from policy
// data alone.
type Plan struct {
	Workspace  string             `json:"workspace,omitempty"`
	LastDoctor time.Time          `json:"last_doctor,omitzero"`
	Classes    []capability.Class `json:"classes"`
	Risk       string             `json:"risk"`
	MaxCostUSD float64            `json:"max_cost_usd,omitempty"`
}

// A Probe names a script of the catalogue that was sent, or would have been.
type Probe struct {
	ID     string `json:"id"`
	SHA256 string `json:"sha256"`
}

// A Check is one finding.
type Check struct {
	ID      string `json:"id"`
	Status  Status `json:"status"`
	Source  Source `json:"source"`
	Summary string `json:"summary"`
	Next    *Next  `json:"next,omitempty"`
	// Or is another way out, such as declaring the finding in the manifest.
	Or *Next `json:"or,omitempty"`
	// Declared says that the check is about a service: one of the target's own [[check]] tables,
	// a profile's, or what a platform says of a deployment.
	Declared bool `json:"declared,omitempty"`
	// NotApplicable says that the check was skipped because the target has nothing for it to look at.
	NotApplicable bool `json:"not_applicable,omitempty"`
	// Details are a few lines of evidence. They hold no command line, no environment and no log text.
	Details []string `json:"details,omitempty"`
	// Measures are the numbers behind the summary.
	Measures []Measure `json:"measures,omitempty"`
}

// A Measure is a number that a check found.
type Measure struct {
	// Name ends in the unit, as a Prometheus metric's does: "disk_free_bytes".
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

// Source is one end of the connection.
type Source string

// Client is the machine that runs spark-remote; Target is the one it examines.
const (
	Client Source = "client"
	Target Source = "target"
)

// Next is a command that is safe to paste, and where to run it.
type Next struct {
	Command string `json:"command"`
	On      Source `json:"on"`
}

// Cleanup says whether what a mutation created was seen to be gone.
type Cleanup string

// The states of a cleanup.
const (
	Confirmed   Cleanup = "confirmed"
	Unconfirmed Cleanup = "unconfirmed"
)
