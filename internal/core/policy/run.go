package policy

import (
	"time"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
)

// Run is the [run] table, which tunes guarded runs.
type Run struct {
	// No name is on both lists, so neither can grant what the other holds.
	ToolHosts  allowlist.List `toml:"tool_hosts"`
	ModelHosts allowlist.List `toml:"model_hosts"`

	Approvers        []approval.Approver `toml:"approvers"`
	ApprovalLifetime units.Duration      `toml:"approval_lifetime"`
	// SignedOnly turns the prompt off, for where an agent may have a terminal.
	SignedOnly bool `toml:"signed_only"`

	MaxApplySize     units.Size `toml:"max_apply_size"`
	MaxArtifactSize  units.Size `toml:"max_artifact_size"`
	MaxArtifacts     int        `toml:"max_artifacts"`
	MaxWorkspaceSize units.Size `toml:"max_workspace_size"`
	MaxCacheSize     units.Size `toml:"max_cache_size"`
}

const mostArtifacts = 100_000

func (r *Run) setDefaults() {
	*r = Run{
		ApprovalLifetime: units.Duration(15 * time.Minute),
		MaxApplySize:     100 << 20,
		MaxArtifactSize:  100 << 20,
		MaxArtifacts:     1000,
		MaxWorkspaceSize: 16 << 30, MaxCacheSize: 4 << 30,
	}
}

func (r *Run) check(file *tomlfile.File) error {
	switch {
	case time.Duration(r.ApprovalLifetime) > approval.MaxAge:
		return file.Errorf("run.approval_lifetime",
			"is %v, but may be at most %v", r.ApprovalLifetime, units.Duration(approval.MaxAge))
	case r.MaxArtifacts < 0 || r.MaxArtifacts > mostArtifacts:
		return file.Errorf("run.max_artifacts", "is %d, but must be from 0 to %d", r.MaxArtifacts, mostArtifacts)
	}
	for _, host := range r.ToolHosts {
		if r.ModelHosts.Overlaps(host) {
			return file.Errorf("run.tool_hosts",
				"holds %s, which overlaps run.model_hosts; a host is a tool's or a model provider's, never both", host)
		}
	}
	return nil
}
