package judge

import (
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// judgeSmoke stops at the first step that failed. Whether the folder is gone is
// the engine's to judge, since that matters also when the probe did not finish.
func judgeSmoke(e evidence.Evidence) evidence.Verdict {
	var checks []report.Check
	for _, step := range []struct{ id, fact, done, undone string }{
		{"folder", "made", "made a private temp folder", "could not make a temp folder"},
		{"write", "read", "wrote a file and read it back", "could not write a file and read it back"},
		{"process", "child", "ran a child process", "a child process could not copy the file"},
	} {
		answer, _ := e.Facts.Get(step.fact)
		if answer == "yes" {
			checks = append(checks, passed(step.id, "%s", step.done))
			continue
		}
		if answer != "" {
			step.undone += ": " + answer
		}
		next := fault.OnTarget(`df -h "${TMPDIR:-/tmp}"; ls -ld "${TMPDIR:-/tmp}"`)
		checks = append(checks, failed(step.id, next, "%s", step.undone))
		break
	}
	return evidence.Verdict{Checks: checks}
}
