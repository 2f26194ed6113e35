package report

// Run is the outcome of a guarded command in a sandbox.
type Run struct {
	ExitCode   int      `json:"exit_code"` // -100 when denied, -101 when timed out
	Stdout     string   `json:"stdout"`
	Stderr     string   `json:"stderr"`
	Truncated  bool     `json:"truncated"`
	TimedOut   bool     `json:"timed_out"`
	Denied     bool     `json:"denied"`
	Reason     string   `json:"reason"`
	DurationMS int64    `json:"duration_ms"`
	Changes    []Change `json:"changes"`
}

// A Change is one path that a guarded command altered in its copy of the workspace.
type Change struct {
	Path string `json:"path"`
	Kind string `json:"kind"` // added, modified or deleted
}
