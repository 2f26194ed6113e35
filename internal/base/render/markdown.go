package render

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// GitHub drops a step summary of over 1 MiB, and the step may write more than this report.
	markdownRoom = 256 << 10
	// One target must not crowd out the others.
	findingsShown = 20
)

// Markdown suits a GitHub step summary: a verdict, the failures first, and passing targets folded.
func Markdown(v View) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "\n## spark-remote %s: %s\n", v.Command, headline(v.Report))
	var passing []string
	leftOut := 0
	for _, result := range shownResults(v.Report) {
		switch {
		case result.Status == report.Pass:
			passing = append(passing, literal(result.Target))
		case out.Len() > markdownRoom:
			leftOut++
		default:
			markdownTarget(&out, result)
		}
	}
	if leftOut > 0 {
		others := excerpt.Count(leftOut, "more target")
		fmt.Fprintf(&out, "\nFindings are left out for %s. The HTML report has them all.\n", others)
	}
	if len(passing) > 0 {
		fmt.Fprintf(&out, "\n<details><summary>%s passed</summary>\n\n", excerpt.Count(len(passing), "target"))
		const named = 1000
		fmt.Fprintf(&out, "%s\n\n</details>\n", strings.Join(excerpt.Items(passing, named), ", "))
	}
	out.WriteString("\n")
	return out.Bytes()
}

func markdownTarget(out *bytes.Buffer, result report.Result) {
	fmt.Fprintf(out, "\n### %s: %s\n\n", literal(result.Target), verdictWord(result))
	all := findings(result)
	for i, finding := range all {
		if i == findingsShown || (i > 0 && out.Len() > markdownRoom) {
			fmt.Fprintf(out, "- %s\n", excerpt.More(len(all)-i))
			return
		}
		fmt.Fprintf(out, "- **%s** %s: %s\n", finding.Status, literal(finding.ID), literal(finding.Text))
		for _, detail := range finding.Details {
			fmt.Fprintf(out, "  - %s\n", literal(detail))
		}
		if finding.Next != nil {
			fmt.Fprintf(out, "  - Next, %s: %s\n", literal(finding.Where), literal(finding.Next.Command))
		}
	}
}

// literal shows text as code, where no link, image, mention or tag is formed.
func literal(text string) string {
	if !strings.ContainsAny(text, "`<") {
		return "`" + strings.TrimSpace(text) + "`"
	}
	// A backtick could end a code span, and a careless reader of the file might obey a tag.
	var escaped strings.Builder
	for _, r := range text {
		if r < unicode.MaxASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" /-=,'", r) {
			fmt.Fprintf(&escaped, "&#%d;", r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return "<code>" + escaped.String() + "</code>"
}
