package judge

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

const mostKiB = 1 << 42 // 4 PiB

type memory struct {
	total     units.Size // the machine's, or a lower limit; zero if unknown
	limited   bool
	available units.Size // on the whole machine; negative if unknown
	machine   units.Size
}

func (x exam) memory() memory {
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
	has, next := m.total.String(), fault.OnTarget("head /proc/meminfo")
	if m.limited {
		has, next = has+" (a container's or control group's limit)", fault.OnTarget("cat /proc/self/cgroup")
	}
	if !x.done("memory") && m.total == 0 {
		return x.stuck(least > 0, next, "/proc/meminfo")
	}
	if m.total == 0 {
		return x.unknown(least > 0, next, "this system gave no usable /proc/meminfo")
	}
	symptoms := x.memorySymptoms(m)
	if m.total < least {
		symptoms = append(symptoms, symptom{report.Fail, fmt.Sprintf("%s; expected at least %v", has, least), next})
	}
	switch {
	case len(symptoms) > 0:
		return x.diagnose(symptoms, texts(x.processes())...)
	case !x.done("memory") || (!x.done("kernel") && !x.scriptIsBefore(3)):
		return x.stuck(least > 0, next, "/proc")
	case !m.limited && m.available >= 0:
		has = fmt.Sprintf("%s, %v available", has, m.available)
	}
	if kills, _ := x.oomKills(); kills.Count > 0 {
		has += fmt.Sprintf("; %d killed for memory since the boot", kills.Count)
	}
	return x.pass("%s", has)
}

func (x exam) memorySymptoms(m memory) (symptoms []symptom) {
	next := showVitals(x.Evidence)
	if m.available >= 0 && m.available < m.machine/20 && m.available < 1<<30 {
		low := symptom{report.Warn, fmt.Sprintf("only %v of the machine's %v is available", m.available, m.machine), next}
		_, swapFree, knowsSwap := x.swap()
		pressure, _ := x.pressure("memory")
		switch left := m.available + swapFree; {
		case knowsSwap && left < m.machine/50 && left < 256<<20:
			low.status, low.says = report.Fail, fmt.Sprintf("out of memory: %s, and %v of swap", low.says, swapFree)
		case pressure.Minute >= 10:
			const form = "out of memory: %s, and all work waited for it in %.0f%% of the last minute"
			low.status, low.says = report.Fail, fmt.Sprintf(form, low.says, pressure.Minute)
		}
		symptoms = append(symptoms, low)
	}
	if limit, used, full := x.fullGroup(); full {
		says := fmt.Sprintf("the login's control group uses %v of its limit of %v", used, limit)
		symptoms = append(symptoms, symptom{report.Warn, says, next})
	}
	if killed := x.newOOMKills(); killed > 0 {
		says := "a process was killed for memory since the last doctor"
		if killed > 1 {
			says = fmt.Sprintf("%d processes were killed for memory since the last doctor", killed)
		}
		symptoms = append(symptoms, symptom{report.Warn, says, fault.OnTarget("sudo dmesg | grep -i 'killed process'")})
	}
	return symptoms
}

func (x exam) swap() (total, free units.Size, known bool) {
	totalKiB, _ := parseCount(word(x.kernel("meminfo", "SwapTotal:"), 0), mostKiB)
	freeKiB, known := parseCount(word(x.kernel("meminfo", "SwapFree:"), 0), mostKiB)
	return units.Size(totalKiB << 10), units.Size(freeKiB << 10), known
}

// fullGroup finds a control group that uses 95% of its limit, less the cache of files, which the kernel can drop.
// A line has the limit, the use, and then names and values from memory.stat.
func (x exam) fullGroup() (limit, used units.Size, found bool) {
	for _, line := range x.Facts.All("group") {
		words := strings.Fields(line)
		stat := map[string]int64{}
		for i := 2; i+1 < len(words); i += 2 {
			stat[words[i]], _ = parseCount(words[i+1], mostKiB<<10)
		}
		cache := max(stat["active_file"]+stat["inactive_file"], stat["total_active_file"]+stat["total_inactive_file"])
		size, _ := parseCount(word(words, 0), mostKiB<<10)
		use, _ := parseCount(word(words, 1), mostKiB<<10)
		if size > 0 && use-cache >= size-size/20 {
			return units.Size(size), units.Size(use - cache), true
		}
	}
	return 0, 0, false
}

func (x exam) oomKills() (evidence.OOMKills, bool) {
	count, known := x.counter("vmstat", "oom_kill ")
	return evidence.OOMKills{Boot: brief(x.text("boot")), Count: count}, known
}

// newOOMKills is 0 at a first doctor, since the kernel does not say when it killed.
func (x exam) newOOMKills() int64 {
	now, known := x.oomKills()
	switch last := x.OOMKills; {
	case !known || last == nil:
		return 0
	case last.Boot != now.Boot:
		return now.Count
	default:
		return now.Count - last.Count
	}
}

func rememberOOMKills(x exam, memory *evidence.Memory) {
	memory.OOMKills = x.OOMKills
	if now, known := x.oomKills(); known && x.done("system") {
		memory.OOMKills = &now
	}
}

// processes reads lines of a size in KiB, a process id, a uid and a name.
func (x exam) processes() (largest []report.Process) {
	for _, line := range x.Facts.All("process") {
		words := strings.SplitN(line, " ", 4)
		kib, sized := parseCount(words[0], mostKiB)
		pid, _ := parseCount(word(words, 1), math.MaxInt32)
		isListed := slices.ContainsFunc(largest, func(p report.Process) bool { return p.PID == pid })
		if sized && len(words) == 4 && !isListed && len(largest) < 5 {
			process := report.Process{Name: brief(words[3]), PID: pid, Account: x.account(words[2])}
			process.ResidentBytes = kib << 10
			largest = append(largest, process)
		}
	}
	return largest
}

func describeMemory(x exam, facts *report.Facts) { facts.MemoryBytes = int64(x.memory().total) }

func measureMemory(x exam) []report.Measure {
	m := x.memory()
	if m.available < 0 || m.machine == 0 {
		return nil
	}
	measures := []report.Measure{{Name: "memory_available_bytes", Value: float64(m.available)}}
	if _, free, known := x.swap(); known {
		measures = append(measures, report.Measure{Name: "swap_free_bytes", Value: float64(free)})
	}
	if kills, known := x.oomKills(); known {
		measures = append(measures, report.Measure{Name: "oom_kills", Value: float64(kills.Count)})
	}
	return measures
}
