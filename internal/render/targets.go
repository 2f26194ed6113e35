package render

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spark-remote/spark-remote/report"
)

// Table prints rows in aligned columns.
func (p Printer) Table(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
	for line := range strings.Lines(text.String()) {
		p.Line("%s", strings.TrimSuffix(line, "\n"))
	}
}

// List prints a row a target, and then what is wrong with any.
func (p Printer) List(results []report.Result) {
	rows := [][]string{{"NAME", "BACKEND", "ADDRESS", "TRUST", "TAGS"}}
	var problems []*report.Error
	for _, result := range results {
		address, trust := "", ""
		if result.Identity != nil {
			address = Address(result)
		}
		switch {
		case result.Error != nil:
			trust = "broken"
			if !slices.ContainsFunc(problems, func(seen *report.Error) bool { return seen.Message == result.Error.Message }) {
				problems = append(problems, result.Error)
			}
		case result.Status == report.Warn && result.Identity.HostKey == "":
			trust = "untrusted"
		case result.Status == report.Warn:
			trust = "unverified"
		case len(result.Checks) > 0:
			trust = "pinned"
		}
		rows = append(rows, []string{result.Target, result.Backend, address, trust, strings.Join(result.Tags, ",")})
	}
	p.Table(rows)
	for _, problem := range problems {
		p.Error(problem)
	}
}

// Show prints a target, its manifest with the defaults filled in, and its file.
func (p Printer) Show(result report.Result, enforced []string, path, text string) {
	p.Line("%s  %s", p.paint(bold, result.Target), Address(result))
	p.Checks(result)
	m := result.Manifest
	var rows [][]string
	for _, axis := range [][2]string{
		{"backend", m.Backend}, {"filesystem", string(m.Filesystem)}, {"network", string(m.Network)}, {"secrets", string(m.Secrets)},
		{"persistence", string(m.Persistence)}, {"privilege", string(m.Privilege)}, {"inbound", string(m.Inbound)}, {"cost", string(m.Cost)},
	} {
		how := ""
		if slices.Contains(enforced, axis[0]) {
			how = "enforced by the lane"
		}
		rows = append(rows, []string{"  " + axis[0], axis[1], how})
	}
	p.Line("\n%s", p.paint(bold, "manifest"))
	p.Table(rows)
	p.Line("\n%s", p.paint(bold, path))
	for line := range strings.Lines(text) {
		p.Line("  %s", strings.TrimSuffix(line, "\n"))
	}
}
