package declared

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/report"
)

// maxPage is how much of a page the script searches for a sample.
const maxPage = 8 << 20

// A metric is the one sample of a Prometheus page that has this name and these labels, among any others.
type metric struct {
	name     string            // empty if the check has no metric
	labels   map[string]string // each value is in quotes, as the page writes it
	min, max float64           // infinite if not given
}

// These mean the same to Go and to grep -E.
const (
	blanks     = `[[:blank:]]*`
	labelName  = `[a-zA-Z_][a-zA-Z0-9_]*`
	labelValue = `"([^"\\]|\\.)*"`
	equals     = blanks + `=` + blanks
	anyLabel   = blanks + labelName + equals + labelValue + blanks
)

var (
	selectorSyntax = regexp.MustCompile(
		`^([a-zA-Z_:][a-zA-Z0-9_:]*)` + blanks + `(\{(` + anyLabel + `,)*(` + anyLabel + `|` + blanks + `)\})?$`)
	labelSyntax = regexp.MustCompile(`(` + labelName + `)` + equals + `(` + labelValue + `)`)
)

func readMetric(keys *reader) metric {
	text := strings.TrimSpace(keys.text("metric"))
	m := metric{min: readBound(keys, "min", math.Inf(-1)), max: readBound(keys, "max", math.Inf(1))}
	parts := selectorSyntax.FindStringSubmatch(text)
	isSelector := parts != nil && !strings.Contains(text, "\n")
	keys.require(isSelector, "metric", `is %q, but must be a name and any labels, such as 'jobs{queue="mail"}'`, text)
	keys.require(keys.has("min") || keys.has("max"), "metric", "needs min or max beside it")
	keys.require(m.min <= m.max, "max", "is below min")
	if !isSelector {
		return m
	}
	m.name, m.labels = parts[1], map[string]string{}
	for _, label := range labelSyntax.FindAllStringSubmatch(parts[2], -1) {
		keys.require(m.labels[label[1]] == "", "metric", "has the label %s twice", label[1])
		m.labels[label[1]] = label[2]
	}
	keys.require(len(m.labels) <= maxItems, "metric", "has %d labels; the limit is %d", len(m.labels), maxItems)
	return m
}

func readBound(keys *reader, key string, otherwise float64) float64 {
	text := keys.text(key)
	if text == "" {
		return otherwise
	}
	keys.require(keys.has("metric"), key, "needs a metric beside it")
	bound, ok := parseFinite(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
	keys.require(ok, key, "is %q, but must be a number, such as 100 or 0.5", text)
	return bound
}

func parseFinite(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// String is the selector in one spelling.
func (m metric) String() string {
	if len(m.labels) == 0 {
		return m.name
	}
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(m.labels)) {
		labels = append(labels, name+"="+m.labels[name])
	}
	return m.name + "{" + strings.Join(labels, ",") + "}"
}

// patterns are for grep -E. The sample's line is the one that fits them all.
func (m metric) patterns() []string {
	if m.name == "" {
		return nil
	}
	patterns := []string{`^` + blanks + m.name + `[{[:blank:]]`}
	for _, name := range slices.Sorted(maps.Keys(m.labels)) {
		patterns = append(patterns, `^[^{]*\{(`+anyLabel+`,)*`+blanks+name+equals+regexp.QuoteMeta(m.labels[name]))
	}
	return patterns
}

func (m metric) judge(result *finding, r *reply) {
	text := r.last("sample")
	value, isNumber := parseFinite(text)
	switch cut := howPageIsCut(r); {
	case cut != "":
		result.expect(false, "could not look at %v: %s", m, cut)
	case text == "none":
		result.expect(false, "the page has no sample %v", m)
	case text == "several":
		result.expect(false, "the page has several samples %v; expected one, so add labels", m)
	case !isNumber:
		result.expect(false, "the sample %v is not a finite number", m)
	default:
		result.found = fmt.Sprintf("%v is %s", m, plainNumber(value))
		result.measures = append(result.measures, report.Measure{Name: "http_metric", Value: value})
		result.expect(value >= m.min, "%s; expected at least %s", result.found, plainNumber(m.min))
		result.expect(value <= m.max, "%s; expected at most %s", result.found, plainNumber(m.max))
	}
}

func plainNumber(number float64) string { return strconv.FormatFloat(number, 'g', 15, 64) }

// howPageIsCut is empty for a whole page. Part of one may end within the number, or before a second sample.
func howPageIsCut(r *reply) string {
	read, ending, _ := strings.Cut(r.last("read"), " ")
	size, err := strconv.Atoi(read)
	isWhole := ending == "whole" || size == 0
	if r.has("length") {
		isWhole = r.first("length") == read
	}
	switch {
	case err != nil:
		return "the target left out an answer"
	case size >= maxPage:
		return "the page has 8 MiB or more"
	case !isWhole || r.has("broken"):
		return "the page was cut short"
	}
	return ""
}
