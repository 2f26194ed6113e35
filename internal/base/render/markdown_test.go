package render

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestMarkdownFitsGitHubForAnyFleet(t *testing.T) {
	var view View
	long := strings.Repeat("<", 2000)
	finding := report.Check{ID: long, Status: report.Fail, Summary: long, Next: &report.Next{Command: long}}
	for i := range 10_000 {
		result := report.Result{Target: fmt.Sprintf("%063d", i), Status: report.Pass}
		if i%2 == 1 {
			result.Status, result.Error = report.Fail, &report.Error{Code: report.CheckFailed}
			result.Checks = slices.Repeat([]report.Check{finding}, 30)
		}
		view.Results = append(view.Results, result)
	}
	text := string(Markdown(view))
	if len(text) > 512<<10 || !strings.Contains(text, "left out for 4999 more targets") || !strings.Contains(text, "5000 targets passed") {
		t.Errorf("%d bytes: %.200s", len(text), text)
	}
}

func TestAnyTextIsLiteralInMarkdown(t *testing.T) {
	span, tag := regexp.MustCompile("^`([^`<]*)`$"), regexp.MustCompile(`^<code>((?:[a-z /=-]|&#\d+;)*)</code>$`)
	testenv.Property(t, func(t *rapid.T) {
		text := "a" + rapid.StringOf(rapid.RuneFrom([]rune("`<>[]()*_~|\\&#;:@!$ a/=-"))).Draw(t, "text") + "z"
		got := literal(text)
		inSpan, inTag := span.FindStringSubmatch(got), tag.FindStringSubmatch(got)
		if (inSpan == nil || inSpan[1] != text) && (inTag == nil || html.UnescapeString(inTag[1]) != text) {
			t.Fatal(got)
		}
	})
}
