package judge

import (
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend/cards"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// rentsGPU is true for a sandbox with cards. There the doctor probe runs its gpu check, and no other.
func rentsGPU(t targets.Target) bool { return t.GPU != "" }

// judgeRentedGPU is a host's gpu check, which expects the cards that the target asked for.
func judgeRentedGPU(e evidence.Evidence) evidence.Verdict {
	asked, _ := cards.Parse(e.Target.GPU) // A Target holds only valid values.
	e.Target.Expect.GPUs = &asked.Count
	x := exam{Evidence: e, id: "gpu"}
	gpus, _ := x.gpus()
	isOther := func(gpu report.GPU) bool { return !asked.Accepts(gpu.Model, gpu.MemoryBytes) }

	// The sandbox is gone by the time that anyone reads this, so a command for the target would be of no use.
	next := fault.Ours("run %s -- nvidia-smi -q", e.Target.Name)
	check := judgeGPU(x)
	switch status := x.text("gpu-exit"); {
	case x.done("gpu") && (status == "" || status == "127"):
		check = x.fail(next, "nvidia-smi is missing or can't start: no card is attached, or the image has no glibc")
		if e.Target.Image != "" {
			next = fault.Ours("set %s image=", e.Target.Name)
		}
	case check.Status != report.Fail && slices.ContainsFunc(gpus, isOther):
		check = x.fail(next, "%s; expected %s", describeGPUs(gpus), asked)
	}
	if check.Next != nil {
		check.Next, check.Or = &next, nil
	}
	check.Measures = measureGPUs(x)
	return evidence.Verdict{Checks: []report.Check{check}, Facts: report.Facts{GPUs: gpus}}
}
