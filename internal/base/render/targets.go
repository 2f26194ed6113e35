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
	rows := [][]string{{"NAME", "BACKEND", "ADDRESS", "TRUST", "TAGS", "DOCTOR"}}
	var problems []*report.Error
	for _, result := range results {
		address := ""
		if result.Identity != nil {
			address = Address(result)
		}
		isSame := func(seen *report.Error) bool { return seen.Message == result.Error.Message }
		if result.Error != nil && !slices.ContainsFunc(problems, isSame) {
			problems = append(problems, result.Error)
		}
		tags := strings.Join(result.Tags, ",")
		latest := latestWords(result.LatestDoctor)
		rows = append(rows, []string{result.Target, result.Backend, address, trustOf(result), tags, latest})
	}
	if !slices.ContainsFunc(results, func(result report.Result) bool { return result.LatestDoctor != nil }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	p.Table(rows)
	for _, result := range results {
		// The first check is the trust in the table. Any other says what became of a pin.
		for _, check := range result.Checks[min(len(result.Checks), 1):] {
			p.Line("%s: %s.", result.Target, check.Summary)
		}
	}
	for _, problem := range problems {
		p.Error(problem)
	}
}

func trustOf(result report.Result) string {
	switch {
	case len(result.Checks) == 0 && result.Error != nil:
		return "broken"
	case len(result.Checks) == 0:
		return ""
	case result.Checks[0].Status == report.Pass:
		return "pinned"
	case result.Identity.HostKey == "":
		return "untrusted"
	}
	return "unverified"
}

// Show prints a target, and its manifest with the defaults filled in.
func (p Printer) Show(result report.Result, enforced []string) {
	p.Line("%s  %s", p.paint(bold, result.Target), Address(result))
	p.Checks(result)
	p.Line("  latest doctor: %s", latestWords(result.LatestDoctor))
	m := result.Manifest
	var rows [][]string
	for _, axis := range [][2]string{
		{"backend", m.Backend},
		{"filesystem", string(m.Filesystem)},
		{"network", string(m.Network)},
		{"secrets", string(m.Secrets)},
		{"persistence", string(m.Persistence)},
		{"privilege", string(m.Privilege)},
		{"inbound", string(m.Inbound)},
		{"cost", string(m.Cost)},
	} {
		how := ""
		if slices.Contains(enforced, axis[0]) {
			how = "enforced by the backend"
		}
		rows = append(rows, []string{axis[0], axis[1], how})
	}
	p.Section("manifest", rows)
}

// Section prints an indented table below a title. With no rows it prints nothing.
func (p Printer) Section(title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.Line("\n%s", p.paint(bold, title))
	var indented [][]string
	for _, row := range rows {
		indented = append(indented, append([]string{"  " + row[0]}, row[1:]...))
	}
	p.Table(indented)
}

// File prints a file's text below its path.
func (p Printer) File(path, text string) {
	p.Line("\n%s", p.paint(bold, path))
	for line := range strings.Lines(text) {
		p.Line("  %s", strings.TrimSuffix(line, "\n"))
	}
}
