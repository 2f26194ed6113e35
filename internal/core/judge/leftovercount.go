package judge

import (
	"math"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const interruptedDeploy = "a deploy of %s was interrupted, so an unproven release may be live; " +
	"the next deploy or rollback repairs it"

func judgeLeftovers(x exam) report.Check {
	if !x.done("leftovers") {
		return x.stuck(false, fault.OnTarget(`ls "${TMPDIR:-/tmp}"`), "the temp folder")
	}
	if app := x.text("deploy"); targets.CheckName(app) == nil {
		return x.warn(fault.Ours("releases %s %s", app, x.Target.Name), interruptedDeploy, app)
	}
	next := fault.Ours("cleanup %s", x.Target.Name)
	switch count, ok := parseCount(x.text("leftovers"), math.MaxInt32); {
	case !ok:
		return x.skip("the temp folder can't be listed, so they were not counted")
	case count > 0:
		return x.warn(next, "dead smoke runs left %s", excerpt.Count(int(count), "temp folder"))
	}
	return x.pass("nothing was left behind")
}
