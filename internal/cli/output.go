package cli

import (
	"io"
	"os"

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
	a.keepFlagsInReport(r)
	switch {
	case a.json:
		if writeJSON(a.Stdout, document) != nil {
			a.status = max(a.status, 1)
		}
	case r.Error != nil:
		printerTo(a.Stderr).Error(r.Error)
	default:
		text(printerTo(a.Stdout))
	}
}
