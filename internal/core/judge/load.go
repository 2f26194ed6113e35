package judge

import (
	"fmt"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// A parallel build keeps about two tasks waiting for each CPU, so this is twice as many.
const overloadPerCPU = 4

// pressureLimits are percentages. A host that is only busy has some work waiting for a CPU much of the time.
var pressureLimits = map[string]float64{"cpu": 90, "memory": 20, "io": 50}

func judgeLoad(x exam) report.Check {
	if !x.done("kernel") {
		return x.stuck(false, fault.OnTarget("cat /proc/loadavg"), "/proc/loadavg")
	}
	load := x.load()
	if load == nil {
		return x.skip("this system gave no usable /proc/loadavg and count of CPUs")
	}
	says := fmt.Sprintf("%.1f on %s", load.Five, excerpt.Count(load.CPUs, "CPU"))
	// These are the processes that run or wait for a disk. A minimal host has neither top nor ps.
	next := fault.OnTarget(`grep -sh ') [RD] ' /proc/[0-9]*/stat | cut -d ' ' -f 2-3 | sort | uniq -c | sort -n | tail`)
	var symptoms []symptom
	// The five-minute figure says that it has lasted, and the one-minute figure that it is not over.
	if min(load.Minute, load.Five) >= overloadPerCPU*float64(load.CPUs) {
		symptoms = append(symptoms, symptom{report.Warn, "overloaded for minutes: a load of " + says, next})
	}
	for _, p := range load.Pressure {
		if min(p.Minute, p.Five) >= pressureLimits[p.Resource] {
			stalled := fmt.Sprintf("work waited for %s in %.0f%% of the last 5 minutes", p.Resource, p.Five)
			symptoms = append(symptoms, symptom{report.Warn, stalled, next})
		}
	}
	if len(symptoms) == 0 {
		return x.pass("%s", says)
	}
	averages := fmt.Sprintf("load over 1, 5 and 15 minutes: %.1f, %.1f, %.1f", load.Minute, load.Five, load.Fifteen)
	return x.diagnose(symptoms, averages)
}

// load is nil if it is not known.
func (x exam) load() *report.Load {
	load := &report.Load{CPUs: x.cpus()}
	for i, average := range []*float64{&load.Minute, &load.Five, &load.Fifteen} {
		value, ok := parseDecimal(word(x.kernel("loadavg", ""), i))
		if !ok || load.CPUs == 0 {
			return nil
		}
		*average = value
	}
	for _, resource := range []string{"cpu", "memory", "io"} {
		if pressure, ok := x.pressure(resource); ok {
			load.Pressure = append(load.Pressure, pressure)
		}
	}
	return load
}

// pressure reads "full avg10=0.00 avg60=0.00 avg300=0.00 total=0". For a whole host, the CPU has only "some".
func (x exam) pressure(resource string) (report.Pressure, bool) {
	kind := "full"
	if resource == "cpu" {
		kind = "some"
	}
	words := x.kernel("pressure/"+resource, kind)
	minute, minuteOK := parseDecimal(strings.TrimPrefix(word(words, 1), "avg60="))
	five, fiveOK := parseDecimal(strings.TrimPrefix(word(words, 2), "avg300="))
	return report.Pressure{Resource: resource, Minute: minute, Five: five}, minuteOK && fiveOK
}

// cpus counts a list such as 0-3,8. It is 0 if they are not known.
func (x exam) cpus() (count int) {
	const mostCPUs = 1 << 16
	for span := range strings.SplitSeq(word(x.kernel("/sys/devices/system/cpu/online", ""), 0), ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstOK := parseCount(from, mostCPUs)
		last, lastOK := parseCount(to, mostCPUs)
		if !firstOK || !lastOK || last < first {
			return 0
		}
		count += int(last-first) + 1
	}
	return count
}

func measureLoad(x exam) []report.Measure {
	load := x.load()
	if load == nil {
		return nil
	}
	measures := []report.Measure{{Name: "load_per_cpu_ratio", Value: load.Five / float64(load.CPUs)}}
	for _, p := range load.Pressure {
		measures = append(measures, report.Measure{Name: p.Resource + "_pressure_ratio", Value: p.Five / 100})
	}
	return measures
}
