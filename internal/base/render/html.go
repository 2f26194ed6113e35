package render

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/report"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	stamp := func(moment time.Time) string { return moment.Local().Format("2006-01-02 15:04:05 MST") }
	return template.Must(template.New("page").Funcs(template.FuncMap{"stamp": stamp}).Parse(pageHTML))
})

type page struct {
	Command, Headline string
	OK                bool
	Time              time.Time
	RefreshSeconds    int
	Columns           []string
	Span              int // of a cell as wide as the table
	Rows              []pageRow
	Policy            string
	Style             template.CSS
	Script            template.JS
}

type pageRow struct {
	Name, Address, Tags, Verdict, Age string
	Status                            report.Status
	Cells                             []pageCell
	Findings                          []Finding
	Changes                           []report.Transition // newest first
}

type pageCell struct {
	Status report.Status
	Sign   string
}

// The declared checks share one column, since a fleet may have thousands of them.
const declaredColumn = "declared"

// HTML is one page that loads nothing. Its policy lets only our own style and script apply.
func HTML(v View) []byte {
	results, timeline := shownResults(v.Report), v.Timeline()
	p := page{
		Command:        v.Command,
		Headline:       headline(v.Report),
		OK:             v.OK,
		Time:           v.Time,
		RefreshSeconds: int(v.Refresh.Seconds()),
		Columns:        columns(results),
		Style:          template.CSS(pageCSS),
		Script:         template.JS(pageJS),
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; style-src '%s'; script-src '%s'",
			policyHash(pageCSS), policyHash(pageJS)),
	}
	p.Span = len(p.Columns) + 2
	for _, result := range results {
		row := pageRow{
			Name:     result.Target,
			Address:  Address(result),
			Tags:     strings.Join(result.Tags, " "),
			Verdict:  verdictWord(result),
			Age:      age(result.LatestDoctor),
			Status:   result.Status,
			Cells:    cells(result, p.Columns),
			Findings: findings(result), Changes: slices.Clone(timeline[result.Target]),
		}
		if result.Error != nil {
			row.Status = report.Fail
		}
		slices.Reverse(row.Changes)
		p.Rows = append(p.Rows, row)
	}
	var out bytes.Buffer
	if err := pageTemplate().Execute(&out, p); err != nil {
		panic(err) // The template and its types are ours, and a buffer takes any write.
	}
	return out.Bytes()
}

func policyHash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func columnOf(check report.Check) string {
	if check.Declared {
		return declaredColumn
	}
	return check.ID
}

func columns(results []report.Result) []string {
	var all []string
	for _, result := range results {
		for _, check := range result.Checks {
			if !slices.Contains(all, columnOf(check)) {
				all = append(all, columnOf(check))
			}
		}
	}
	return all
}

// cells gives each column the gravest status of its checks. A pass outweighs a skip.
func cells(result report.Result, columns []string) []pageCell {
	order := []report.Status{"", report.Skip, report.Pass, report.Warn, report.Fail}
	signs := []string{"", "–", "✓", "!", "✗"}
	ranks := map[string]int{}
	for _, check := range result.Checks {
		rank := slices.Index(order, check.Status)
		if rank < 1 || fails(result, check) {
			rank = len(order) - 1
		}
		ranks[columnOf(check)] = max(ranks[columnOf(check)], rank)
	}
	row := make([]pageCell, len(columns))
	for i, column := range columns {
		row[i] = pageCell{order[ranks[column]], signs[ranks[column]]}
	}
	return row
}
