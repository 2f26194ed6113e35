package cli

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/report"
)

func printerTo(stream io.Writer) render.Printer {
	wantsColour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return render.Printer{Out: stream, Colour: terminal.Is(stream) && wantsColour}
}

// finish prints a report and sets the exit status. text draws it for people, and
// is not called for a report with a top-level error.
func (a *app) finish(r report.Report, text func(render.Printer)) {
	a.finishWith(&r, &r, text)
}

// finishWith is finish for a command whose JSON document embeds the report
// beside fields of its own.
func (a *app) finishWith(r *report.Report, document any, text func(render.Printer)) {
	a.status = outcome.ExitStatus(*r)
	a.addHomeFlag(r)
	switch {
	case a.json:
		encoder := json.NewEncoder(a.Stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if encoder.Encode(document) != nil {
			a.status = max(a.status, 1)
		}
	case r.Error != nil:
		printerTo(a.Stderr).Error(r.Error)
	default:
		text(printerTo(a.Stdout))
	}
}

// ours is a next command that works in the same home as this one.
func (a *app) ours(format string, words ...string) report.Next {
	next := fault.Ours(format, words...)
	a.inSameHome(&next)
	return next
}

func (a *app) inSameHome(next *report.Next) {
	if next == nil || a.homeFlag == "" {
		return
	}
	rest, ours := strings.CutPrefix(next.Command, "spark-remote ")
	if home, err := a.home(); ours && err == nil && !strings.HasPrefix(rest, "--home ") {
		next.Command = "spark-remote --home " + fault.Quote(fault.Tilde(home.Dir)) + " " + rest
	}
}

func (a *app) addHomeFlag(r *report.Report) {
	if r.Error != nil {
		a.inSameHome(&r.Error.Next)
	}
	for _, result := range r.Results {
		if result.Error != nil {
			a.inSameHome(&result.Error.Next)
		}
		if result.Deploy != nil && result.Deploy.Plan != nil {
			a.inSameHome(result.Deploy.Plan.WayBack)
		}
		for _, check := range result.Checks {
			a.inSameHome(check.Next)
			a.inSameHome(check.Or)
		}
	}
}
