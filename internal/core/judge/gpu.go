package judge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

func judgeGPU(x exam) report.Check {
	want, next := x.Target.Expect.GPUs, fault.OnTarget("nvidia-smi")
	if !x.done("gpu") {
		return x.stuck(want != nil, fault.OnTarget("nvidia-smi"), "nvidia-smi")
	}
	gpus, known := x.gpus()
	_, installed := x.Facts.Get("gpu-exit")
	verdict := x.warn
	if want != nil {
		verdict = x.fail
	}
	cards := x.cards()
	symptoms := x.gpuSymptoms()
	switch {
	case slices.ContainsFunc(symptoms, func(s symptom) bool { return s.status == report.Fail }):
		return x.diagnose(symptoms, texts(cards)...)
	case !known && !installed:
		next := fault.OnTarget("cat /proc/driver/nvidia/version")
		return verdict(next, "an NVIDIA driver is loaded, but nvidia-smi is not on the PATH")
	case !known:
		lines, _ := x.list("gpus")
		lines = slices.DeleteFunc(lines, func(line string) bool { _, ok := parseGPU(line); return ok })
		return verdict(fault.OnTarget("nvidia-smi; sudo dmesg | grep NVRM"),
			"the NVIDIA driver is installed but broken: nvidia-smi exited %s and said %q",
			brief(x.text("gpu-exit")), brief(strings.Join(lines, " ")))
	case want != nil && *want != len(gpus):
		if !installed {
			next := fault.OnTarget(
				"grep -l 0x10de /sys/bus/pci/devices/*/vendor || echo 'No NVIDIA device is attached.'")
			return x.fail(next, "no nvidia-smi on the PATH; expected %s", excerpt.Count(*want, "GPU"))
		}
		mismatch := x.fail(next, "%s; expected %s", describeGPUs(gpus), excerpt.Count(*want, "GPU"))
		return orDeclare(mismatch, x.Evidence, "expect.gpus="+strconv.Itoa(len(gpus)))
	case want == nil && !installed:
		return x.notApplicable("no NVIDIA driver")
	case want == nil && len(gpus) == 0:
		return x.warn(next, "the NVIDIA driver is installed, but finds no GPU")
	case len(symptoms) > 0:
		return x.diagnose(symptoms, texts(cards)...)
	}
	check := x.pass("%s", describeGPUs(gpus))
	check.Details = excerpt.Items(texts(cards), 16)
	return check
}

// gpus is known if nvidia-smi answered well, or if there is no trace of a driver.
func (x exam) gpus() (gpus []report.GPU, known bool) {
	status, installed := x.Facts.Get("gpu-exit")
	if !x.done("gpu") || !installed {
		return nil, x.done("gpu") && x.text("gpu-driver") == ""
	}
	lines, whole := x.list("gpus")
	if slices.Equal(lines, []string{"No devices were found"}) {
		return nil, true
	}
	for _, line := range lines {
		if gpu, ok := parseGPU(line); ok {
			gpus = append(gpus, gpu)
		} else if !strings.HasPrefix(line, "WARNING") {
			return nil, false
		}
	}
	if status != "0" || !whole || len(gpus) == 0 {
		return nil, false
	}
	return gpus, true
}

// unknownMemory is what a healthy GPU may report for its memory. One that shares the machine's
// has none of its own, and a container on a MIG slice may not see the whole GPU's.
var unknownMemory = []string{"[N/A]", "[Not Supported]", "[Insufficient Permissions]"}

// parseGPU reads "NVIDIA H100 80GB HBM3, 81559, 550.54.15".
func parseGPU(line string) (report.GPU, bool) {
	columns := strings.Split(line, ",")
	if len(columns) != 3 {
		return report.GPU{}, false
	}
	size := strings.TrimSuffix(strings.TrimSpace(columns[1]), " MiB")
	mib, sized := parseCount(size, 1<<30)
	gpu := report.GPU{Model: brief(columns[0]), MemoryBytes: mib << 20, Driver: brief(columns[2])}
	return gpu, gpu.Model != "" && gpu.Model[0] != '[' && (sized || slices.Contains(unknownMemory, size))
}

func describeGPUs(gpus []report.GPU) string {
	if len(gpus) == 0 {
		return "no GPU"
	}
	var kinds []string
	count := map[string]int{}
	for _, gpu := range gpus {
		kind := gpu.Model
		if gpu.MemoryBytes > 0 {
			kind += fmt.Sprintf(" (%v)", units.Size(gpu.MemoryBytes))
		}
		count[kind]++
		kinds = append(kinds, kind)
	}
	kinds = distinct(kinds)
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%d × %s", count[kind], kind)
	}
	return few(kinds) + ", driver " + gpus[0].Driver
}

func listGPUs(x exam, facts *report.Facts) { facts.GPUs, _ = x.gpus() }
