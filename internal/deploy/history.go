package deploy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const unknownRelease = "unknown"

// inHistory is the check under which an app's switches appear.
func inHistory(app string) string { return "deploy:" + app }

// recordSwitch adds a switch to the target's history, whether it held or not.
func (s *step) recordSwitch() {
	d := s.job.Result.Deploy
	live := cmp.Or(d.Live, history.None)
	switch d.Outcome {
	case report.OutcomeDeployed, report.OutcomeRolledBack:
	case report.OutcomeRollbackFailed, report.OutcomeUnknown:
		live = unknownRelease
	default:
		return
	}
	release := cmp.Or(d.Release, history.None)
	if s.Label != "" {
		release += " (" + s.Label + ")"
	}
	summary := s.name() + " of " + s.App.Name + " to " + release + " by " + audit.LocalUser() + ": " +
		strings.ReplaceAll(string(d.Outcome), "_", " ")
	if err := history.Add(s.job.Home(), s.job.Name(), report.Transition{
		Time: time.Now().UTC(), Check: inHistory(s.App.Name), Summary: outcome.CleanLine(summary),
		From: outcome.CleanLine(cmp.Or(d.Previous, history.None)), To: outcome.CleanLine(live),
	}); err != nil {
		s.job.WarnUnrecorded(err)
	}
}

// lastLive is what this home last left live on a target, or "" if it never switched there.
func lastLive(home state.Home, target, app string) string {
	changes, _ := history.Changes(home, target)
	for _, change := range slices.Backward(changes) {
		if change.Check == inHistory(app) {
			return change.To
		}
	}
	return ""
}
