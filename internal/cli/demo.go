package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/demo"
	"github.com/spark-remote/spark-remote/report"
)

type demoDocument struct {
	report.Report
	Steps []demo.Step `json:"steps"`
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Tell the whole story against an embedded SSH server",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			narration := a.Stdout
			if a.json {
				narration = io.Discard
			}
			steps, err := demo.Tell(narration, func(home string, out io.Writer, args ...string) int {
				inner := &app{Program: a.Program, defaultHome: home}
				inner.Stdout = out
				return inner.run(command.Context(), args)
			})
			if err == nil {
				document := demoDocument{outcome.Report("demo", report.ReadOnly), steps}
				a.finishWith(&document.Report, &document, func(render.Printer) {})
			}
			return err
		},
	}
}
