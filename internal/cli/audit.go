package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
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
	command := &cobra.Command{
		Use:   "audit",
		Short: "Read the log of what was asked, decided and done",
		Args:  cobra.NoArgs,
	}
	command.RunE = func(*cobra.Command, []string) error {
		home, err := a.home()
		if err != nil {
			return err
		}
		out := bufio.NewWriter(a.Stdout)
		defer out.Flush()
		records := jsonRecords{out: out}
		document := readAudit(home, func(record audit.Record) {
			switch {
			case target != "" && record.Target != target:
			case a.json:
				records.add(record)
			default:
				fmt.Fprintln(out, auditLine(record))
			}
		})
		out.Flush()
		if !a.json {
			a.finish(document.Report, func(render.Printer) {})
			return nil
		}
		a.status = outcome.ExitStatus(document.Report)
		a.keepFlagsInReport(&document.Report)
		records.end(document)
		return nil
	}
	command.Flags().StringVar(&target, "target", "", "show only the records of this `target`")
	command.RegisterFlagCompletionFunc("target", a.completeNames)
	command.AddCommand(&cobra.Command{
		Use:   "verify",
		Short: "Check the log's hash chain",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			home, err := a.home()
			if err != nil {
				return err
			}
			document := readAudit(home, func(audit.Record) {})
			a.finishWith(&document.Report, &document, func(out render.Printer) {
				out.Line("The chain is whole: %s.", excerpt.Count(int(document.Log.Records), "record"))
				if document.Log.Records > 0 {
					out.Line("last hash %s", document.Log.LastHash)
				}
				if document.Log.Torn {
					out.Line("A crash left an unfinished last line, which the next record will replace.")
				}
			})
			return nil
		},
	})
	return command
}

// readAudit fails on a broken chain, after visiting all that can be read.
func readAudit(home state.Home, visit func(audit.Record)) auditDocument {
	summary, err := audit.Open(home).Read(visit)
	if err != nil {
		return auditDocument{Report: outcome.Failure("audit", report.ReadOnly, err), Log: summary}
	}
	return auditDocument{Report: outcome.Report("audit", report.ReadOnly), Log: summary}
}

// jsonRecords writes an auditDocument one record at a time, so that a long log is never in memory.
// The records come first, because the verdict on the chain is known only at its end.
type jsonRecords struct {
	out   io.Writer
	begun bool
}

const recordsOpening = "{\n  \"records\": ["

func (r *jsonRecords) add(record audit.Record) {
	before := ","
	if !r.begun {
		before = recordsOpening
	}
	r.begun = true
	encoded, _ := json.MarshalIndent(record, "    ", "  ")
	fmt.Fprintf(r.out, "%s\n    %s", before, encoded)
}

func (r *jsonRecords) end(rest auditDocument) {
	if !r.begun {
		fmt.Fprint(r.out, recordsOpening)
	}
	encoded, _ := json.MarshalIndent(rest, "", "  ")
	fmt.Fprintf(r.out, "\n  ],%s\n", encoded[1:])
}

// auditLine cleans its text again, since anyone may have edited the file.
func auditLine(record audit.Record) string {
	detail := record.Params
	if record.Gate != nil {
		detail = "rule=" + record.Gate.Rule + " run=" + record.Run + " " + detail
	}
	line := fmt.Sprintf("%s  %-8s %-12s %-5s %-8s %s  %s  by %s",
		record.Time.Local().Format(time.DateTime), record.Action, record.Target, record.Decision, record.Outcome,
		record.Code, detail, record.Actor)
	return strings.NewReplacer("\n", " ", "\r", " ").Replace(redact.String(line))
}
