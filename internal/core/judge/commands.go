package judge

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func expectedCommands(t targets.Target, _ evidence.Memory) string {
	return strings.Join(t.Expect.Commands, ":")
}

func noCommands(t targets.Target) string {
	if len(t.Expect.Commands) == 0 {
		return "none are expected"
	}
	return ""
}

func judgeCommands(x exam) report.Check {
	wanted, answers := x.Target.Expect.Commands, x.text("commands")
	if !x.done("commands") {
		return x.stuck(true, fault.OnTarget("printenv PATH"), "a folder on the login PATH")
	}
	if len(answers) != len(wanted) {
		return x.unknown(true, rerun(x.Evidence), "the host did not answer for each command")
	}
	var missing []string
	for i, name := range wanted {
		if answers[i] != 'y' {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		next := fault.OnTarget("command -v %s; printenv PATH", missing[0])
		return x.fail(next, "not on the PATH that an SSH command gets: %s", few(missing))
	}
	return x.pass("found %s", few(wanted))
}
