package report

import "time"

// Deploy is what deploy, rollback or releases found or did on one target.
type Deploy struct {
	App string `json:"app"`
	// Release is the one to switch to. For releases it is the live one.
	Release string `json:"release"`
	// Label is that of Release, in a deploy or a rollback.
	Label string `json:"label,omitempty"`
	// Previous is the one that it replaces, or empty if there is none.
	Previous string        `json:"previous"`
	Outcome  DeployOutcome `json:"outcome,omitempty"`
	// Live is the release that is live at the end. It is empty if none is, or if that is unknown.
	Live string `json:"live,omitempty"`
	// Inspected says that the target told what is live, even if no plan could be made.
	Inspected bool `json:"inspected,omitempty"`
	// Kept are the good releases, oldest first. On a host, those that were rolled back from follow the live one.
	Kept []string `json:"kept,omitempty"`
	// Releases say when each of those was deployed to a host, and by whom.
	Releases []Release `json:"releases,omitempty"`
	// Remains are folders in releases/ that a prune has left, since they hold what no deploy put there.
	Remains []string `json:"remains,omitempty"`
	// MakeAgree is set on the first target that a deploy left behind others. It brings all to one release.
	MakeAgree *Next `json:"make_agree,omitempty"`
	// Interrupted says that an earlier deploy died during its switch, and has not been repaired.
	Interrupted bool        `json:"interrupted,omitempty"`
	Plan        *DeployPlan `json:"plan,omitempty"`
	// Log is the end of a failed release's output.
	Log []string `json:"log,omitempty"`
}

// Named is a release's id, with its label if it has one, or "none" for no id.
func (d Deploy) Named(id string) string {
	label := ""
	for _, release := range d.Releases {
		if release.ID == id {
			label = release.Label
		}
	}
	if id == d.Release && d.Label != "" {
		label = d.Label
	}
	switch {
	case id == "":
		return "none"
	case label == "":
		return id
	}
	return id + " (" + label + ")"
}

// A Release is one that a host keeps. Of one that the first version deployed, only the id is known.
type Release struct {
	ID    string    `json:"id"`
	Time  time.Time `json:"time,omitzero"`
	By    string    `json:"by,omitempty"`
	Label string    `json:"label,omitempty"`
}

// A DeployPlan is what an approval covers.
type DeployPlan struct {
	SHA256 string `json:"sha256"`
	Path   string `json:"path"`
	// The archive's hash and figures are empty for a rollback.
	ArchiveSHA256 string   `json:"archive_sha256,omitempty"`
	Files         int      `json:"files,omitempty"`
	Bytes         int64    `json:"bytes,omitempty"`
	Contents      []string `json:"contents,omitempty"` // the top of the folder, with sizes
	LeftOut       []string `json:"left_out,omitempty"`
	Included      []string `json:"included,omitempty"` // the secret files that are sent
	Restart       string   `json:"restart"`
	Health        string   `json:"health"`
	PublicPorts   []int    `json:"public_ports,omitempty"`
	// PublicDomains are those that a platform already serves the app at.
	PublicDomains []string `json:"public_domains,omitempty"`
	// Shared are the links into shared/, and Moves are those at which the live release's data is moved there first.
	Shared []string `json:"shared,omitempty"`
	Moves  []string `json:"moves,omitempty"`
	Env    []string `json:"env,omitempty"`
	// Prunes are the releases whose unchanged files are removed after the switch.
	Prunes []string `json:"prunes,omitempty"`
	// NeedsApproval is false if a standing approval covers the plan.
	NeedsApproval bool `json:"needs_approval,omitempty"`
	// WayBack is nil for a first deploy.
	WayBack   *Next  `json:"way_back,omitempty"`
	NotUndone string `json:"not_undone"`
}

// A DeployOutcome says how a deploy or a rollback ended on one target.
type DeployOutcome string

// The outcomes.
const (
	OutcomePlanned        DeployOutcome = "planned"
	OutcomeDeployed       DeployOutcome = "deployed"
	OutcomeUnchanged      DeployOutcome = "unchanged"
	OutcomeRefused        DeployOutcome = "refused"
	OutcomeRolledBack     DeployOutcome = "rolled_back"
	OutcomeRollbackFailed DeployOutcome = "rollback_failed"
	OutcomeNotStarted     DeployOutcome = "not_started"
	OutcomeUnknown        DeployOutcome = "unknown"
)
