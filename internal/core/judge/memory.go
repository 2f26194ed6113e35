package judge

import (
	"math"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

type memory struct {
	total     units.Size // the machine's, or a lower limit; zero if unknown
	limited   bool
	available units.Size // on the whole machine; negative if unknown
	machine   units.Size
}

func (x exam) memory() memory {
	const mostKiB = 1 << 42 // 4 PiB
	kib, _ := parseCount(x.text("memory-total"), mostKiB)
	m := memory{total: units.Size(kib << 10), machine: units.Size(kib << 10), available: -1}
	if free, ok := parseCount(x.text("memory-available"), kib); ok {
		m.available = units.Size(free << 10)
	}
	limits, _ := x.list("memory-limits")
	for _, text := range limits {
		if limit, _ := parseCount(text, math.MaxInt64); limit > 0 && units.Size(limit) < m.total {
			m.total, m.limited = units.Size(limit), true
		}
	}
	return m
}

func judgeMemory(x exam) report.Check {
	least, m := x.Target.Expect.MinMemory, x.memory()
	has, next := m.total.String(), fault.OnTarget("free -h")
	if m.limited {
		has, next = has+" (a container's or control group's limit)", fault.OnTarget("cat /proc/self/cgroup")
	}
	switch {
	case !x.done("memory") || m.total == 0:
		return x.unknown(least > 0, next, "this system gave no usable /proc/meminfo")
	case m.total < least:
		return x.fail(next, "%s; expected at least %v", has, least)
	case m.available >= 0 && m.available < m.machine/20 && m.available < 1<<30:
		next := fault.OnTarget("ps -eo rss,pid,comm | sort -n | tail")
		return x.warn(next, "only %v of the machine's %v is available", m.available, m.machine)
	case m.limited || m.available < 0:
		return x.pass("%s", has)
	}
	return x.pass("%s, %v available", has, m.available)
}

func describeMemory(x exam, facts *report.Facts) { facts.MemoryBytes = int64(x.memory().total) }

func measureMemory(x exam) []report.Measure {
	m := x.memory()
	if m.available < 0 {
		return nil
	}
	return []report.Measure{{Name: "memory_available_bytes", Value: float64(m.available)}}
}
