package render

import (
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// These keep a build's thousands of files from burying its output.
const (
	mostListed     = 40
	mostThrownAway = 5
)

// RunOutcome prints what follows a guarded command's own output.
func (p Printer) RunOutcome(mode report.Mode, result report.Result) {
	run := result.Run
	if len(run.LeftOut) > 0 {
		p.Line("  %-8s  %s", "left out", excerpt.List(run.LeftOut, 5))
	}
	limit := mostThrownAway
	if run.Applied {
		limit = mostListed
	}
	for _, change := range run.Changes[:min(len(run.Changes), limit)] {
		p.Line("  %-8s  %s", change.Kind, change.Path)
	}
	p.more(len(run.Changes)-limit, "change")
	for _, file := range run.Artifacts[:min(len(run.Artifacts), mostListed)] {
		p.Line("  %-8s  %s (%v, untrusted)", "artifact", file.Path, units.Size(file.Bytes))
	}
	p.more(len(run.Artifacts)-mostListed, "artifact")
	p.Checks(result)

	done := p.paint(green, "DONE") + " (" + seconds(time.Duration(result.DurationMS)*time.Millisecond) + ")"
	switch {
	case result.Error != nil:
		p.Failure(result)
	case mode == report.DryRun:
		p.Line("Allowed. Nothing was run.")
	case len(run.Changes) == 0:
		p.Line("%s", done)
	case run.Applied:
		p.Line("%s  %s applied", done, excerpt.Count(len(run.Changes), "change"))
	default:
		p.Line("%s  %s thrown away; --apply lands them", done, excerpt.Count(len(run.Changes), "change"))
	}
}

func (p Printer) more(unlisted int, noun string) {
	if unlisted > 0 {
		p.Line("  and %s; --json lists all", excerpt.Count(unlisted, "more "+noun))
	}
}
