package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// observed holds what this doctor learned in full; the rest is left empty.
func (x exam) observed() evidence.Baseline {
	facts := x.systemFacts()
	now := evidence.Baseline{
		Time:      x.Sent,
		Boot:      brief(x.text("boot")),
		Kernel:    facts.Kernel,
		MachineID: facts.MachineID,
		Sudo:      x.sudo().level,
	}
	if groups, whole := x.groups(); whole {
		for _, group := range groups {
			now.Groups = append(now.Groups, brief(group.name))
		}
		now.Groups = distinct(now.Groups)
	}
	if open, whole := x.listeners(); whole {
		now.Listeners = addresses(open)
	}
	if gpus, known := x.gpus(); known {
		now.GPUs = describeGPUs(gpus)
	}
	return now
}

// rememberBaseline keeps what this doctor could not see, so that a change is not
// lost to one stuck tool.
func rememberBaseline(x exam, memory *evidence.Memory) {
	now := x.observed()
	if last := x.Baseline; last != nil {
		now.Kernel, now.MachineID = cmp.Or(now.Kernel, last.Kernel), cmp.Or(now.MachineID, last.MachineID)
		now.Sudo, now.GPUs = cmp.Or(now.Sudo, last.Sudo), cmp.Or(now.GPUs, last.GPUs)
		if now.Groups == nil {
			now.Groups = last.Groups
		}
		if now.Listeners == nil {
			now.Listeners, now.Boot = last.Listeners, last.Boot
		}
	}
	memory.Baseline = &now
}

func judgeDrift(x exam) report.Check {
	if x.Baseline == nil {
		return x.skip("no earlier passing doctor to compare with")
	}
	drifts, compared := evidence.Compare(*x.Baseline, x.observed())
	since := x.Baseline.Time.In(x.Sent.Location()).Format("Mon 2 Jan 15:04")
	if compared == 0 {
		return x.skip("nothing could be compared with the doctor of %s", since)
	}
	if len(drifts) == 0 {
		return x.pass("no change since %s", since)
	}
	var says []string
	for _, drift := range drifts {
		says = append(says, drift.Summary)
	}
	return x.warn(x.afterDrift(drifts[0]), "since %s: %s", since, strings.Join(says, "; "))
}

// afterDrift undoes a new group, which is a new right. Other changes are not ours to undo.
func (x exam) afterDrift(first evidence.Drift) report.Next {
	for _, group := range x.observed().Groups {
		if x.Baseline.Groups != nil && !slices.Contains(x.Baseline.Groups, group) {
			return x.leave(group)
		}
	}
	if first.Command == "" {
		return fault.Ours("history %s", x.Target.Name)
	}
	return fault.OnTarget(first.Command)
}
