package report

// Run is the outcome of a guarded command in a sandbox.
type Run struct {
	ID         string   `json:"id,omitempty"` // as the gate and the audit log know it
	ExitCode   int      `json:"exit_code"`    // the command's own, or one of the three below
	Stdout     string   `json:"stdout"`
	Stderr     string   `json:"stderr"`
	Truncated  bool     `json:"truncated"`
	TimedOut   bool     `json:"timed_out"`
	Denied     bool     `json:"denied"`
	Reason     string   `json:"reason"`
	DurationMS int64    `json:"duration_ms"`
	Changes    []Change `json:"changes"`
	// Applied says that the Changes have landed in the workspace.
	Applied bool `json:"applied"`
	// LeftOut is what the workspace has and the command was not shown.
	LeftOut   []string   `json:"left_out,omitempty"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
	// Request is the id of the request that was left for an approver.
	Request string `json:"request,omitempty"`
}

// The exit codes of a command that has none of its own.
const (
	ExitDenied   = -100
	ExitTimedOut = -101
	ExitUnknown  = -1 // it was not started, or not seen to end
)

// A Change is one path that a guarded command altered in its copy of the workspace.
type Change struct {
	Path string `json:"path"`
	Kind string `json:"kind"` // added, modified or deleted
}

// An Artifact is a file that was pulled from a command's $OUT. It is untrusted.
type Artifact struct {
	Path   string `json:"path"` // relative to the folder it was pulled to
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// How a guarded command can go wrong once it has started.
const (
	CommandFailed     Code = "command_failed"
	CommandTimeout    Code = "command_timeout"
	WorkspaceConflict Code = "workspace_conflict"
)
