package report

// Deploy is what deploy, rollback or releases found or did on one target.
type Deploy struct {
	App string `json:"app"`
	// Release is the one to switch to. For releases it is the live one.
	Release string `json:"release"`
	// Previous is the one that it replaces, or empty if there is none.
	Previous string        `json:"previous"`
	Outcome  DeployOutcome `json:"outcome,omitempty"`
	// Live is the release that is live at the end. It is empty if none is, or if that is unknown.
	Live string `json:"live,omitempty"`
	// Kept are the good releases, oldest first.
	Kept []string `json:"kept,omitempty"`
	// Interrupted says that an earlier deploy died during its switch, and has not been repaired.
	Interrupted bool        `json:"interrupted,omitempty"`
	Plan        *DeployPlan `json:"plan,omitempty"`
	// Log is the end of a failed release's output.
	Log []string `json:"log,omitempty"`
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
	Restart       string   `json:"restart"`
	Health        string   `json:"health"`
	PublicPorts   []int    `json:"public_ports,omitempty"`
	// PublicDomains are those that a platform already serves the app at.
	PublicDomains []string `json:"public_domains,omitempty"`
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
