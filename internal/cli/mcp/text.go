package mcp

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/report"
)

// maxTextBlock leaves room for a run's two streams.
const maxTextBlock = 48 << 10

// textOf draws a report as the command line does, with like findings together.
func textOf(r report.Report, tool string, detail bool, took time.Duration) string {
	var text strings.Builder
	out := render.Printer{Out: &text, Brief: true}
	results := slices.Clone(r.Results)
	for i := range results {
		cutTexts(&results[i])
	}
	r.Results = results
	switch {
	case r.Error != nil:
		out.Error(r.Error)
	case tool == "targets":
		out.List(results)
	case tool == "history":
		out.History(results)
	case r.Diff != nil:
		out.Diff(r)
	case slices.ContainsFunc(results, func(result report.Result) bool { return result.Vitals != nil }):
		drawVitals(out, r)
	case results[0].Run != nil:
		drawRun(out, r)
	default:
		out.Logs(results)
		if len(results) == 1 && (detail || isStopped(results[0])) {
			out.Outcome(r.Command, r.Mode, results[0])
		} else {
			out.Fleet(r.Command, r, took, "")
		}
	}
	return shorten(text.String())
}

// isStopped reports whether an error, with details of its own, kept a target from its checks.
func isStopped(result report.Result) bool {
	return result.Error != nil && result.Error.Code != report.CheckFailed
}

// drawVitals puts the hosts that failed last, where a long text keeps them.
func drawVitals(out render.Printer, r report.Report) {
	var read, failed []report.Result
	for _, result := range r.Results {
		if result.Error == nil {
			read = append(read, result)
		} else {
			failed = append(failed, result)
		}
	}
	r.Results = append(read, failed...)
	out.Vitals(r)
}

func drawRun(out render.Printer, r report.Report) {
	ran := r.Results[0].Run
	for _, stream := range []struct{ name, text string }{{"stdout", ran.Stdout}, {"stderr", ran.Stderr}} {
		if stream.text != "" {
			out.Line("%s:\n%s", stream.name, strings.TrimSuffix(stream.text, "\n"))
		}
	}
	out.RunOutcome(r.Mode, r.Results[0])
}

// shorten leaves out the middle, since the findings and the verdict are at the end.
func shorten(text string) string {
	if len(text) <= maxTextBlock {
		return text
	}
	start, end := text[:maxTextBlock/2], text[len(text)-maxTextBlock/2:]
	start = start[:strings.LastIndexByte(start, '\n')+1]
	end = end[strings.IndexByte(end, '\n')+1:]
	return start + "[lines are left out; ask for fewer targets]\n" + end
}

// verdict stands outside the fence, so it is made of our own words alone.
func verdict(r report.Report, tool string) string {
	if r.OK {
		isWarned := func(result report.Result) bool { return result.Status == report.Warn }
		if (r.Command == "doctor" || r.Diff != nil) && slices.ContainsFunc(r.Results, isWarned) {
			return r.Command + ": ok, with warnings."
		}
		return r.Command + ": ok."
	}
	failure, step := r.Error, ""
	if failure != nil {
		step = nextStep(report.Result{Error: failure}, tool)
	}
	for _, result := range r.Results {
		if result.Error == nil {
			continue
		}
		// While a tool can go on with some target, the agent need not stop.
		if this := nextStep(result, tool); failure == nil || (isEnd(step) && !isEnd(this)) || (step == "" && this != "") {
			failure, step = result.Error, this
		}
	}
	return strings.TrimSpace(fmt.Sprintf("%s: not ok (%s). %s", r.Command, failure.Code, step))
}

const askPerson = "Stop and ask a person."

func isEnd(step string) bool { return step == "" || step == askPerson }

// nextStep names the read-only tool that can go on from a failure, if one can.
func nextStep(result report.Result, tool string) string {
	failure := result.Error
	isTrustFailure := func(check report.Check) bool {
		return check.Status == report.Fail && (check.ID == "identity" || check.ID == "privilege")
	}
	isSick := failure.Code == report.CheckFailed && backend.IsHost(result.Backend) &&
		!slices.ContainsFunc(result.Checks, isTrustFailure)
	switch {
	case failure.Code == report.DoctorStale:
		return "Call doctor first."
	case failure.Code == report.TargetUnknown:
		return "Call targets for the names."
	case failure.Code == report.NoFindings && tool == "diff":
		return "Call diff with a shorter since, if a snapshot is named, or else history."
	case isSick && tool == "diff":
		return "Call history or logs to learn more."
	case isSick && tool == "logs", failure.Code == report.NoFindings && tool != "doctor":
		return "Call vitals or history to learn more."
	case isSick:
		return "If the findings do not show the cause, call vitals, logs, diff or history."
	case failure.NeedsHuman:
		return askPerson
	}
	return ""
}
