package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/engine"
	"github.com/spark-remote/spark-remote/internal/render"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

type versionDocument struct {
	report.Report
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	Go        string `json:"go"`
	Redaction string `json:"redaction"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version and the commit", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {
		document := versionDocument{Report: engine.NewReport("version", report.ReadOnly), Version: "unknown", Commit: "unknown", Go: runtime.Version(), Redaction: redact.Version}
		if build, ok := debug.ReadBuildInfo(); ok {
			document.Version = build.Main.Version
			for _, setting := range build.Settings {
				if setting.Key == "vcs.revision" {
					document.Commit = setting.Value
				}
			}
		}
		a.finishWith(&document.Report, &document, func(out render.Printer) {
			out.Table([][]string{{"spark-remote", document.Version}, {"commit", document.Commit}, {"go", document.Go}, {"redaction rules", document.Redaction}})
		})
	}}
}
