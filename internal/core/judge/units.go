package judge

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/report"
)

// loopRestarts is how often a unit that has just started must have restarted to be in a loop.
const loopRestarts = 3

func judgeUnits(x exam) report.Check {
	units, leftOut := x.sickUnits()
	var symptoms []symptom
	if shutdown, soon := x.shutdown(); soon {
		symptoms = append(symptoms, shutdown)
	}
	var details, names []string
	for _, unit := range units {
		says := unit.Name + " is restarting in a loop"
		if unit.State == "failed" {
			says = unit.Name + " has failed"
		}
		next := fault.OnTarget("systemctl status --no-pager -- %s", unit.Name)
		symptoms, details = append(symptoms, symptom{report.Warn, says, next}), append(details, unit.String())
		names = append(names, unit.Name)
	}
	jobs := fault.OnTarget("systemctl list-jobs --no-pager")
	state, hasSystemd := x.Facts.Get("systemd")
	switch state {
	case "initializing", "starting":
		symptoms = append(symptoms, symptom{report.Warn, "the host is still booting", jobs})
	case "stopping":
		symptoms = append(symptoms, symptom{report.Fail, "the host is shutting down", jobs})
	case "maintenance":
		symptoms = append(symptoms, symptom{report.Warn, "the host is in rescue or emergency mode", jobs})
	}
	listFailed := fault.OnTarget("systemctl --failed --no-pager")
	if leftOut > 0 {
		says := excerpt.Count(leftOut, "more unit") + " failed or restarted"
		symptoms = append(symptoms, symptom{report.Warn, says, listFailed})
	}
	switch {
	case len(symptoms) > 0:
		check := x.diagnose(symptoms, details...)
		check.Or = declared.OfferLogs(x.Target.Name, x.Target.Logs, names...)
		return check
	case !x.done("units") || !x.done("kernel"):
		return x.stuck(false, listFailed, "systemctl")
	case !hasSystemd:
		return x.notApplicable("systemd does not run here")
	case state == "degraded":
		return x.warn(listFailed, "systemd says that a unit has failed")
	case x.text("unit-count") == "" || state != "running":
		return x.skip("systemd can't be asked, as when D-Bus is not running: systemctl said %q", brief(state))
	}
	return x.pass("none has failed or keeps restarting")
}

// shutdown finds one that is scheduled within the hour. One in a "dry-" mode only sends a warning.
func (x exam) shutdown() (symptom, bool) {
	const file = "/run/systemd/shutdown/scheduled"
	microseconds, scheduled := x.counter(file, "USEC=")
	mode := brief(word(x.kernel(file, "MODE="), 0))
	now, knowsTime := x.hostTime()
	seconds := max(microseconds/1e6-now, 0)
	if !scheduled || !knowsTime || strings.HasPrefix(mode, "dry-") || seconds > int64(time.Hour.Seconds()) {
		return symptom{}, false
	}
	says := fmt.Sprintf("a shutdown (%s) is scheduled in %s", mode, excerpt.Count(int(seconds+59)/60, "minute"))
	return symptom{report.Fail, says, fault.OnTarget("cat " + file)}, true
}

// sickUnits reads a line of properties for each unit that has failed, waits to restart or has just restarted.
func (x exam) sickUnits() (sick []report.Unit, leftOut int) {
	lines, leftOut := x.lines("unit")
	for _, line := range lines {
		properties := parseProperties(line)
		unit := report.Unit{
			Name: properties["Id"], State: properties["SubState"], Result: properties["Result"],
			Since: properties["StateChangeTimestamp"],
		}
		unit.ExitStatus, _ = parseCount(properties["ExecMainStatus"], math.MaxInt32)
		unit.Restarts, _ = parseCount(properties["NRestarts"], math.MaxUint32)
		isSick := unit.State == "failed" || unit.Restarts >= loopRestarts
		if strings.HasPrefix(unit.State, "auto-restart") {
			// A job that ends well and is started again after a pause is meant to do that.
			isSick = unit.Result != "success"
		}
		isListed := slices.ContainsFunc(sick, func(other report.Unit) bool { return other.Name == unit.Name })
		// A terminal's login prompt restarts after each logout.
		if isSick && !isListed && unit.Name != "" &&
			(unit.State != "running" || !strings.Contains(unit.Name, "getty")) {
			sick = append(sick, unit)
		}
	}
	return sick, leftOut
}

// parseProperties reads NAME=VALUE pairs from one line. Only a time has blanks in it.
func parseProperties(line string) map[string]string {
	properties, name := map[string]string{}, ""
	for text := range strings.FieldsSeq(line) {
		if key, value, starts := strings.Cut(text, "="); starts {
			name, text = key, value
		}
		properties[name] = brief(properties[name] + " " + text)
	}
	return properties
}

func measureUnits(x exam) []report.Measure {
	if x.text("unit-count") == "" {
		return nil
	}
	units, leftOut := x.sickUnits()
	failed := leftOut
	for _, unit := range units {
		if unit.State == "failed" {
			failed++
		}
	}
	return []report.Measure{
		{Name: "units_failed", Value: float64(failed)},
		{Name: "units_restarting", Value: float64(len(units) + leftOut - failed)},
	}
}
