package probes

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A check is one unit of the doctor: scripts that collect facts, and a pure judge.
type check struct {
	id    string
	files []string // the last defines check_ID; none if the judge uses other checks' facts
	judge func(exam) report.Check
	// idle, if not nil, says why a target leaves the check nothing to do.
	idle func(targets.Target) string
}

// checks are in the order of the report. A new one needs only its line here.
func checks() []check {
	return []check{
		{id: "system", files: []string{"system.sh"}, judge: judgeSystem},
		{id: "privilege", files: []string{"sudo.sh", "privilege.sh"}, judge: judgePrivilege},
		{id: "secrets", files: []string{"secrets.sh"}, judge: judgeSecrets},
		{id: "shell", files: []string{"shell.sh"}, judge: judgeShell},
		{id: "tmp", files: []string{"filesystem.sh", "tmp.sh"}, judge: judgeTmp},
		{id: "disk", files: []string{"filesystem.sh", "disk.sh"}, judge: judgeDisk},
		{id: "memory", files: []string{"memory.sh"}, judge: judgeMemory},
		{id: "workspace", files: []string{"filesystem.sh", "workspace.sh"}, judge: judgeWorkspace, idle: noWorkspace},
		{id: "clock", files: []string{"clock.sh"}, judge: judgeClock},
		{id: "listeners", files: []string{"listeners.sh"}, judge: judgeListeners},
		{id: "gpu", files: []string{"gpu.sh"}, judge: judgeGPU},
		{id: "commands", files: []string{"commands.sh"}, judge: judgeCommands, idle: noCommands},
		{id: "drift", judge: judgeDrift},
		{id: "leftovers", files: []string{"leftovers.sh", "leftovercount.sh"}, judge: judgeLeftovers},
	}
}

func doctor() *entry {
	files := []string{"doctor.sh"}
	for _, c := range checks() {
		for _, file := range c.files {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return &entry{
		id:      "doctor",
		summary: "reads the account, the system and its health; writes nothing",
		classes: []capability.Class{capability.ReadOnly, capability.RemoteExecute},
		files:   files,
		input:   doctorInput,
		partial: true,
		judge:   judgeDoctor,
	}
}

// excuse says why a check is neither run nor judged, or is empty.
func (c check) excuse(t targets.Target) string {
	switch {
	case slices.Contains(t.Expect.Ignore, c.id) && c.id != "system" && c.id != "privilege":
		return "ignored by expect.ignore"
	case c.idle != nil:
		return c.idle(t)
	}
	return ""
}

// doctorInput is the line that doctor.sh splits. Validation keeps the separators
// out of every part.
func doctorInput(t targets.Target, sudoStamp string) string {
	var skip []string
	for _, c := range checks() {
		if c.excuse(t) != "" {
			skip = append(skip, c.id)
		}
	}
	return strings.Join([]string{strings.Join(skip, ","), sudoStamp, strings.Join(t.Expect.Commands, ":"), t.Workspace}, "|")
}

func judgeDoctor(e evidence.Evidence) evidence.Verdict {
	x := exam{Evidence: e}
	verdict := evidence.Verdict{Facts: x.summary(), Baseline: x.nextBaseline(), SudoRefusal: x.sudo().refusal}
	for _, c := range checks() {
		x.id = c.id
		if excuse := c.excuse(e.Target); excuse != "" {
			verdict.Checks = append(verdict.Checks, x.skip("%s", excuse))
		} else {
			verdict.Checks = append(verdict.Checks, c.judge(x))
		}
	}
	return verdict
}

// summary is what scripts may want without parsing a check's sentence.
func (x exam) summary() report.Facts {
	facts := x.systemFacts()
	facts.DiskFreeBytes = int64(x.space("disk").free)
	facts.MemoryBytes = int64(x.memory().total)
	facts.GPUs, _ = x.gpus()
	return facts
}
