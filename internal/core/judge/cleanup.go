package judge

import (
	"fmt"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func judgeCleanup(e evidence.Evidence) evidence.Verdict {
	found, removed, kept := e.Facts.All("leftover"), e.Facts.All("removed"), e.Facts.All("kept")
	check := passed("leftovers", "nothing was left behind")
	switch unlistable := e.Facts.All("unlistable"); {
	case len(unlistable) > 0:
		next := fault.OnTarget(`ls -ld "${TMPDIR:-/tmp}"`)
		check = warned("leftovers", next, "can't tell: this account can't list %s", brief(unlistable[0]))
	case len(kept) > 0:
		next := fault.OnTarget("ls -laR -- %s", kept[0])
		check = failed("leftovers", next, "could not remove %s", strings.Join(kept, ", "))
	case len(removed) > 0:
		check = passed("leftovers", "removed %s", strings.Join(removed, ", "))
	case len(found) > 0:
		next := fault.Ours("cleanup %s", e.Target.Name)
		check = warned("leftovers", next, "would remove %s", strings.Join(found, ", "))
	case e.Script.Release == 1:
		// That script took a temp folder that it could not list for an empty one.
		check = exam{e, "leftovers"}.needsNewerProbe("nothing was found, but not all was asked")
	}
	if app, _ := e.Facts.Get("deploy"); targets.CheckName(app) == nil && check.Status != report.Fail {
		summary := fmt.Sprintf(interruptedDeploy, app)
		if len(found)+len(removed) > 0 {
			summary = check.Summary + "; " + summary
		}
		check = warned("leftovers", fault.Ours("releases %s %s", app, e.Target.Name), "%s", summary)
	}
	return evidence.Verdict{Checks: []report.Check{check}}
}
