package judge

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/listener"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// readVitals gives facts, and no verdict.
func readVitals(e evidence.Evidence) evidence.Verdict {
	x := exam{Evidence: e}
	vitals := &report.Vitals{
		Load: x.load(), Processes: x.processes(), Filesystems: x.everyFilesystem(), Listeners: x.sockets(),
		GPUs: x.cards(), Gaps: x.gaps(),
	}
	vitals.Units, _ = x.sickUnits()
	if m := x.memory(); m.machine > 0 && m.available >= 0 {
		swap, swapFree, _ := x.swap()
		kills, _ := x.oomKills()
		vitals.Memory = &report.Memory{
			TotalBytes: int64(m.machine), AvailableBytes: int64(m.available),
			SwapBytes: int64(swap), SwapFreeBytes: int64(swapFree), OOMKills: kills.Count,
		}
	}
	for _, found := range x.gpuSymptoms() {
		vitals.GPUFaults = append(vitals.GPUFaults, found.says)
	}
	return evidence.Verdict{Vitals: vitals}
}

// account names a uid, if the host did.
func (x exam) account(uid string) string {
	for _, line := range x.Facts.All("account-name") {
		if name, found := strings.CutPrefix(line, uid+" "); found {
			return brief(name)
		}
	}
	return "uid " + brief(uid)
}

func (x exam) everyFilesystem() []report.Filesystem {
	local, _ := x.filesystems("space")
	others, _ := x.filesystems("other")
	all := append(local, others...)
	for _, d := range x.damages() {
		at := slices.IndexFunc(all, func(m report.Filesystem) bool { return m.Mount == d.point })
		if at < 0 {
			at, all = len(all), append(all, report.Filesystem{Mount: d.point, Type: d.kind})
		}
		all[at].Damage = d.String()
	}
	return all
}

// sockets reads lines of an address and a uid, and sorts them by port.
func (x exam) sockets() (listeners []report.Listener) {
	owners := map[netip.AddrPort]string{}
	for _, line := range x.Facts.All("socket") {
		text, uid, _ := strings.Cut(line, " ")
		if address, ok := listener.Parse(text); ok {
			owners[address] = x.account(uid)
		}
	}
	for _, address := range slices.SortedFunc(maps.Keys(owners), byPort) {
		listeners = append(listeners, report.Listener{Address: address.String(), Account: owners[address]})
	}
	return listeners
}

func byPort(a, b netip.AddrPort) int { return cmp.Or(cmp.Compare(a.Port(), b.Port()), a.Compare(b)) }

// gaps keep a part that is missing from looking like one that is empty.
func (x exam) gaps() (gaps []string) {
	for _, part := range []struct{ job, key, name string }{
		{"kernel", "kernel", "load"}, {"processes", "process", "processes"},
		{"filesystems", "space", "local file systems"}, {"others", "other", "network file systems"},
		{"sockets", "socket", "listeners"}, {"units", "unit", "systemd's units"},
	} {
		lines, leftOut := x.lines(part.key)
		mayBeEmpty := slices.Contains([]string{"other", "socket", "unit"}, part.key)
		switch {
		case !x.done(part.job):
			gaps = append(gaps, part.name+": no answer in time")
		case x.text(part.key+"-count") == "" || (len(lines) == 0 && !mayBeEmpty):
			gaps = append(gaps, part.name+": this system can't tell")
		case leftOut > 0:
			gaps = append(gaps, fmt.Sprintf("%s: %d more are left out", part.name, leftOut))
		}
	}
	if _, known := x.gpus(); !known {
		gaps = append(gaps, "GPUs: nvidia-smi gave no usable answer")
	}
	return gaps
}
