package probes

import (
	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/report"
)

func doctor() *entry {
	return &entry{
		id:      "doctor",
		summary: "reads the account, the system and its health; writes nothing",
		classes: []capability.Class{capability.ReadOnly, capability.RemoteExecute},
		files:   []string{"doctor.sh"},
		partial: true,
		judge:   judgeDoctor,
	}
}

func judgeDoctor(e evidence.Evidence) evidence.Verdict {
	var facts report.Facts
	facts.UID, _ = e.Facts.Get("uid")
	facts.Kernel, _ = e.Facts.Get("kernel")
	check := passed("system", "%s, uid %s", facts.Kernel, facts.UID)
	if facts.UID == "" {
		check = failed("system", rerun(e), "the host did not report the account's uid")
	}
	return evidence.Verdict{Facts: facts, Checks: []report.Check{check}}
}
