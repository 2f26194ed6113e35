package render

import (
	"fmt"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// Vitals prints what each host is doing, or why it could not be asked. A fleet's heading has been printed already.
func (p Printer) Vitals(r report.Report) {
	for _, result := range r.Results {
		if len(r.Results) == 1 {
			p.Heading(r.Mode, Subject("probe vitals", result))
		} else {
			p.Line("%s  %s", p.paint(bold, result.Target), Address(result))
		}
		if result.Error != nil {
			p.Failure(result)
		} else if result.Vitals != nil {
			p.vitals(*result.Vitals)
		}
	}
}

func (p Printer) vitals(v report.Vitals) {
	if load := v.Load; load != nil {
		p.section("load", fmt.Sprintf("%.1f, %.1f and %.1f over 1, 5 and 15 minutes, on %s",
			load.Minute, load.Five, load.Fifteen, excerpt.Count(load.CPUs, "CPU")))
		p.section("pressure", each(load.Pressure, func(p report.Pressure) string {
			return fmt.Sprintf("%s: %.0f%% of the last minute, and %.0f%% of the last five", p.Resource, p.Minute, p.Five)
		})...)
	}
	if m := v.Memory; m != nil {
		p.section("memory", fmt.Sprintf("%v available of %v; %v free of %v of swap; %d killed since the boot",
			units.Size(m.AvailableBytes), units.Size(m.TotalBytes), units.Size(m.SwapFreeBytes), units.Size(m.SwapBytes),
			m.OOMKills))
	}
	p.section("processes", each(v.Processes, report.Process.String)...)
	p.section("filesystems", each(v.Filesystems, report.Filesystem.String)...)
	p.section("listeners", each(v.Listeners, func(l report.Listener) string {
		return fmt.Sprintf("%-21s  %s", l.Address, l.Account)
	})...)
	p.section("units", each(v.Units, report.Unit.String)...)
	p.section("gpus", append(each(v.GPUs, report.Card.String), v.GPUFaults...)...)
	p.section("not seen", v.Gaps...)
}

func (p Printer) section(title string, lines ...string) {
	for _, line := range lines {
		p.Line("  %-11s  %s", title, line)
		title = ""
	}
}

func each[T any](items []T, line func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, line(item))
	}
	return lines
}
