package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/mcp"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// A release sets these with the linker's -X. They are empty in any other build.
var releaseVersion, releaseCommit string

type versionDocument struct {
	report.Report
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	Go        string `json:"go"`
	Redaction string `json:"redaction"`
	MCPTools  string `json:"mcp_tools_sha256"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, the commit and the hash of the MCP tools",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			document := versionDocument{
				Report:    outcome.Report("version", report.ReadOnly),
				Go:        runtime.Version(),
				Redaction: redact.Version,
				MCPTools:  mcp.ToolsHash(),
			}
			document.Version, document.Commit = built()
			a.finishWith(&document.Report, &document, func(out render.Printer) {
				out.Table([][]string{
					{"spark-remote", document.Version}, {"commit", document.Commit}, {"go", document.Go},
					{"redaction rules", document.Redaction}, {"mcp tools", document.MCPTools},
				})
			})
		},
	}
}

// built falls back on what the go command recorded, which is nothing under -buildvcs=false.
func built() (version, commit string) {
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value
			}
		}
	}
	return cmp.Or(releaseVersion, version, "unknown"), cmp.Or(releaseCommit, commit, "unknown")
}
