package judge

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A check is one unit of the doctor. Only its id and its judge are required.
type check struct {
	id string
	// setting is the data that its script is given. Validation keeps "|" out of it.
	setting func(targets.Target, evidence.Memory) string
	// judge is pure. With no evidence it must not pass.
	judge func(exam) report.Check
	// idle says why a target leaves the check nothing to do.
	idle func(targets.Target) string
	// required means that expect.ignore can't skip it.
	required bool
	// describe adds what scripts may want to know without parsing a sentence.
	describe func(exam, *report.Facts)
	// measure returns the numbers behind the check's summary.
	measure func(exam) []report.Measure
	// remember adds what the next doctor should know.
	remember func(exam, *evidence.Memory)
	// since is the first release whose script has this check.
	since int
	// passesSince is the first release whose script sees all that a pass needs. What an older one finds still counts.
	passesSince int
}

// checks are in the order of the report.
func checks() []check {
	return []check{
		{id: "system", judge: judgeSystem, required: true, describe: describeSystem},
		{
			id: "privilege", judge: judgePrivilege, required: true,
			setting: sudoStamp, remember: rememberSudoRefusal,
		},
		{id: "secrets", judge: judgeSecrets},
		{id: "shell", judge: judgeShell},
		{id: "filesystems", judge: judgeFilesystems, measure: measureFilesystems, since: 3},
		{id: "tmp", judge: judgeTmp},
		{id: "disk", judge: judgeDisk, describe: describeDisk, measure: measureDisk},
		{
			id: "memory", judge: judgeMemory, describe: describeMemory, measure: measureMemory,
			remember: rememberOOMKills, passesSince: 3,
		},
		{id: "load", judge: judgeLoad, measure: measureLoad, since: 3},
		{id: "units", judge: judgeUnits, measure: measureUnits, since: 3},
		{
			id: "workspace", judge: judgeWorkspace,
			setting: workspacePath, idle: noWorkspace,
		},
		{id: "clock", judge: judgeClock, measure: measureClock},
		{id: "listeners", judge: judgeListeners},
		{id: "gpu", judge: judgeGPU, describe: listGPUs, measure: measureGPUs, passesSince: 3},
		{id: "commands", judge: judgeCommands, setting: expectedCommands, idle: noCommands},
		{id: "drift", judge: judgeDrift, remember: rememberBaseline},
		{id: "leftovers", judge: judgeLeftovers, passesSince: 2},
	}
}

// skipReason says why a check is neither run nor judged. It is empty if the check applies.
func (c check) skipReason(t targets.Target) string {
	switch {
	case slices.Contains(t.Expect.Ignore, c.id) && !c.required:
		return "ignored by expect.ignore"
	case c.idle != nil:
		return c.idle(t)
	}
	return ""
}

// doctorInput is the line that doctor.sh splits: the checks to skip, and then the settings.
func doctorInput(t targets.Target, memory evidence.Memory) string {
	var skip []string
	settings := map[string]string{}
	for _, c := range checks() {
		if c.skipReason(t) != "" || (rentsGPU(t) && c.id != "gpu") {
			skip = append(skip, c.id)
		}
		if c.setting != nil {
			settings[c.id] = c.setting(t, memory)
		}
	}
	parts := []string{strings.Join(skip, ","), settings["privilege"], settings["commands"], settings["workspace"]}
	return strings.Join(parts, "|")
}

func judgeDoctor(e evidence.Evidence) evidence.Verdict {
	if rentsGPU(e.Target) {
		return judgeRentedGPU(e)
	}
	verdict := evidence.Verdict{Memory: &evidence.Memory{}, InterruptedApp: exam{Evidence: e}.text("deploy")}
	for _, c := range checks() {
		x := exam{Evidence: e, id: c.id}
		if reason := c.skipReason(e.Target); reason != "" {
			skipped := x.skip("%s", reason)
			skipped.NotApplicable = !slices.Contains(e.Target.Expect.Ignore, c.id)
			verdict.Checks = append(verdict.Checks, skipped)
		} else {
			verdict.Checks = append(verdict.Checks, c.judgeAndMeasure(x))
		}
		if c.describe != nil {
			c.describe(x, &verdict.Facts)
		}
		if c.remember != nil {
			c.remember(x, verdict.Memory)
		}
	}
	return verdict
}

func (c check) judgeAndMeasure(x exam) report.Check {
	if x.scriptIsBefore(c.since) {
		return x.needsNewerProbe("not asked")
	}
	judged := c.judge(x)
	if judged.Status == report.Pass && x.scriptIsBefore(c.passesSince) {
		judged = x.needsNewerProbe(judged.Summary + ", but not all was asked")
	}
	if c.measure != nil {
		judged.Measures = c.measure(x)
	}
	return judged
}
