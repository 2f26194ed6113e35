package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

func (p Printer) labelled(label, text string) {
	if text != "" {
		p.Line("  %s %s", p.paint(faint, fmt.Sprintf("%-11s", label)), text)
	}
}

// DeployPlans prints the release once, and then what it means for each target.
func (p Printer) DeployPlans(results []report.Result) {
	told := false
	for _, result := range results {
		d := result.Deploy
		if d.Plan == nil {
			continue
		}
		if !told && d.Plan.Files > 0 {
			contents := strings.Join(d.Plan.Contents, ", ")
			p.labelled("files", fmt.Sprintf("%d, with %v: %s", d.Plan.Files, units.Size(d.Plan.Bytes), contents))
			p.labelled("left out", strings.Join(d.Plan.LeftOut, ", "))
		}
		told = true
		p.Line("%s  %s, in %s", p.paint(bold, result.Target), Address(result), d.Plan.Path)
		p.deployPlan(d)
		p.Checks(result)
	}
}

func (p Printer) deployPlan(d *report.Deploy) {
	if d.Outcome == report.OutcomeUnchanged {
		p.labelled("release", d.Release+" is live and healthy already")
		return
	}
	p.labelled("release", cmp.Or(d.Release, "none"))
	p.labelled("live now", cmp.Or(d.Live, "none"))
	p.labelled("restart", d.Plan.Restart)
	p.labelled("health", d.Plan.Health)
	ports := "none"
	if len(d.Plan.PublicPorts) > 0 {
		ports = strings.Trim(fmt.Sprint(d.Plan.PublicPorts), "[]")
	}
	if len(d.Plan.PublicDomains) > 0 {
		ports = "no new one; it is served at " + strings.Join(d.Plan.PublicDomains, ", ")
	}
	p.labelled("public port", ports)
	switch {
	case d.Plan.WayBack != nil:
		p.labelled("way back", d.Plan.WayBack.Command)
	case d.Previous == "":
		p.labelled("way back", "there is no earlier release; if this one fails, it is stopped")
	default:
		p.labelled("way back", "if it fails, the same release starts with its last settings")
	}
	p.labelled("not undone", d.Plan.NotUndone)
	p.labelled("plan", d.Plan.SHA256)
}

// DeployOutcomes prints what went wrong, and then which target runs which release.
func (p Printer) DeployOutcomes(r report.Report) {
	rows := [][]string{{"TARGET", "OUTCOME", "LIVE"}}
	for _, result := range r.Results {
		d := result.Deploy
		// A plan has shown its own checks already.
		if (r.Mode == report.Mutating && result.Plan != nil) || d.Plan == nil {
			p.Checks(result)
		}
		if result.Error != nil {
			fmt.Fprintf(p.Out, "%s: ", p.paint(bold, result.Target))
			p.Failure(result)
		}
		for _, line := range d.Log {
			p.Line("  %s %s", p.paint(faint, "log |"), line)
		}
		live := cmp.Or(d.Live, "none")
		if d.Plan == nil || d.Outcome == report.OutcomeUnknown || d.Outcome == report.OutcomeRollbackFailed {
			live = "unknown"
		}
		rows = append(rows, []string{result.Target, strings.ReplaceAll(string(d.Outcome), "_", " "), live})
	}
	switch {
	case r.Mode == report.Mutating:
		p.Line("")
		p.Table(rows)
	case r.OK:
		p.Line("Nothing was changed. To do this, add --apply.")
	}
}

// Releases prints each target's good releases, newest first.
func (p Printer) Releases(results []report.Result) {
	for _, result := range results {
		p.Line("%s  %s", p.paint(bold, result.Target), Address(result))
		if result.Error != nil {
			p.Failure(result)
			continue
		}
		d := result.Deploy
		p.labelled("live", cmp.Or(d.Live, "none"))
		for _, id := range slices.Backward(d.Kept) {
			if id == d.Previous {
				p.labelled("kept", id+", which a rollback goes to")
			} else if id != d.Live {
				p.labelled("kept", id)
			}
		}
		p.Checks(result)
	}
}
