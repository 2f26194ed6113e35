package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/internal/render"
	"github.com/spark-remote/spark-remote/internal/store/audit"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

type auditDocument struct {
	report.Report
	Records []audit.Record `json:"records,omitzero"`
	Log     audit.Summary  `json:"log"`
}

func (a *app) auditCommand() *cobra.Command {
	var target string
	command := &cobra.Command{Use: "audit", Short: "Read the log of what was asked, decided and done", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		document := auditDocument{Records: []audit.Record{}}
		return a.readAudit(&document, func(render.Printer) {}, func(record audit.Record) {
			switch {
			case target != "" && record.Target != target:
			case a.json:
				document.Records = append(document.Records, record)
			default:
				fmt.Fprintln(a.Stdout, auditLine(record))
			}
		})
	}}
	command.Flags().StringVar(&target, "target", "", "show only the records of this `target`")
	command.RegisterFlagCompletionFunc("target", a.completeNames)
	command.AddCommand(&cobra.Command{Use: "verify", Short: "Check the log's hash chain", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		var document auditDocument
		return a.readAudit(&document, func(out render.Printer) {
			if out.Line("The chain is whole: %s.", render.Count(int(document.Log.Records), "record")); document.Log.Records > 0 {
				out.Line("last hash %s", document.Log.LastHash)
			}
			if document.Log.Torn {
				out.Line("A crash left an unfinished last line, which the next record will replace.")
			}
		}, func(audit.Record) {})
	}})
	return command
}

// readAudit fails on a broken chain, after visiting all that can be read.
func (a *app) readAudit(document *auditDocument, text func(render.Printer), visit func(audit.Record)) error {
	home, err := a.home()
	if err != nil {
		return err
	}
	document.Report = outcome.Report("audit", report.ReadOnly)
	if document.Log, err = audit.Open(home).Read(visit); err != nil {
		document.Report = outcome.Failure("audit", report.ReadOnly, err)
	}
	a.finishWith(&document.Report, document, text)
	return nil
}

// auditLine cleans its text again, since anyone may have edited the file.
func auditLine(record audit.Record) string {
	detail := record.Params
	if record.Gate != nil {
		detail = "rule=" + record.Gate.Rule + " run=" + record.Run + " " + detail
	}
	line := fmt.Sprintf("%s  %-8s %-12s %-5s %-8s %s  %s  by %s",
		record.Time.Local().Format(time.DateTime), record.Action, record.Target, record.Decision, record.Outcome, record.Code, detail, record.Actor)
	return strings.NewReplacer("\n", " ", "\r", " ").Replace(redact.String(line))
}
