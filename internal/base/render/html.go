package render

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
	//go:embed page/live.js
	liveJS string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"stamp": func(moment time.Time) string { return moment.Local().Format("2006-01-02 15:04:05 MST") },
		"iso":   func(moment time.Time) string { return moment.UTC().Format("2006-01-02T15:04:05.000Z") },
		"count": excerpt.Count,
	}).Parse(pageHTML))
})

// Live is what the page of a watch has beyond a saved one.
// On it, a result with no latest doctor is one that is still being checked.
type Live struct {
	// Poll is how often the page's script asks for news. Without the script, the page reloads each Reload.
	Poll, Reload time.Duration
	// Omits reports whether the reader has no need of a ready target's checks and timeline.
	Omits func(target string) bool
	// Adapt makes a next command fit the command line that started the watch.
	Adapt func(*report.Next)
}

// A state is the verdict on a target or the status of a check, as the page's style and filters name it.
type state string

const (
	stateFail     state = "fail"
	stateWarn     state = "warn"
	statePass     state = "pass"
	stateSkip     state = "skip"
	stateWaived   state = "waived"
	stateChecking state = "checking"
)

type page struct {
	Command, Headline string
	State             state
	Time              time.Time
	Live              *Live
	Verdicts, Tags    []choice
	Sections          []causeSection
	Targets           []pageTarget
	Policy            string
	Style             template.CSS
	Script            template.JS
}

// A choice is one value of a filter, with the number of targets that have it.
type choice struct {
	Value, Label string
	Count        int
}

// HTML is one page that loads nothing. Its policy lets only our own style and script apply.
func HTML(v View) []byte {
	p := page{Command: v.Command, Time: v.Time, Live: v.Live, Style: template.CSS(pageCSS)}
	script, connect := pageJS, "'none'"
	if v.Live != nil {
		script, connect = pageJS+liveJS, "'self'"
	}
	p.Script = template.JS(script)
	p.Policy = fmt.Sprintf(
		"default-src 'none'; base-uri 'none'; form-action 'none'; connect-src %s; style-src '%s'; script-src '%s'",
		connect, policyHash(pageCSS), policyHash(script))

	// Targets keep the report's order, so that none moves when its verdict changes.
	results := v.Results
	if v.Error != nil {
		results = shownResults(v.Report)
	}
	states := map[state]int{}
	outages := jumpHostOutages(results)
	for _, result := range results {
		target := newPageTarget(v, result, outages)
		p.Targets = append(p.Targets, target)
		states[target.State]++
	}
	p.State, p.Headline = pageHeadline(v.Report, states)
	p.Verdicts = verdictChoices(states)
	p.Tags = tagChoices(results)
	p.Sections = causeSections(p.Targets)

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

// pageHeadline counts a target that is being checked neither as ready nor as failed.
func pageHeadline(r report.Report, states map[state]int) (state, string) {
	failed, checking, total := states[stateFail], states[stateChecking], excerpt.Count(len(r.Results), "target")
	switch {
	case failed > 0 && checking > 0:
		return stateFail, fmt.Sprintf("NOT READY: %d of %s, and %d being checked", failed, total, checking)
	case failed > 0:
		return stateFail, headline(r)
	case checking > 0:
		return stateChecking, fmt.Sprintf("CHECKING: %d of %s", checking, total)
	}
	return statePass, headline(r)
}

func verdictChoices(states map[state]int) []choice {
	choices := []choice{
		{string(stateFail), "not ready", states[stateFail]},
		{string(stateWarn), "with warnings", states[stateWarn]},
		{string(statePass), "ready", states[statePass]},
	}
	if states[stateChecking] > 0 {
		choices = append(choices, choice{string(stateChecking), "checking", states[stateChecking]})
	}
	return choices
}

func tagChoices(results []report.Result) (choices []choice) {
	counts := map[string]int{}
	for _, result := range results {
		for _, tag := range slices.Compact(slices.Sorted(slices.Values(result.Tags))) {
			counts[tag]++
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(counts)) {
		choices = append(choices, choice{tag, tag, counts[tag]})
	}
	return choices
}
