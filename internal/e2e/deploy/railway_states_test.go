//go:build linux

package deploy

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/railwaytest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestRailwayCronServiceIsHealthyBetweenItsRuns(t *testing.T) {
	for name, habits := range map[string]railwaytest.Habits{
		"by the dashboard": {Schedule: "0 * * * *", Instances: []string{"EXITED"}},
		"by its file":      {FileSchedule: "0 * * * *", Instances: []string{"CREATED"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newRailwayUser(t)
			u.service.Adopt(habits)
			u.ends(u.deployment("one", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
			u.Run("doctor", "site", "--strict").Exits(0).Says("runs on the schedule")
		})
	}
}

func TestRailwayWebServiceThatExitedStillFails(t *testing.T) {
	u := newRailwayUser(t)
	u.service.Adopt(railwaytest.Habits{Instances: []string{"EXITED"}})
	u.ends(u.deployment("one", "SUCCESS", applyNow...), 1, report.OutcomeRolledBack)
	u.Run("doctor", "site").Exits(1).Says("nothing is seen to serve", "EXITED")
}

func TestRailwayServiceWithSomeReplicasLeftIsAWarning(t *testing.T) {
	u := newRailwayUser(t)
	u.service.Adopt(railwaytest.Habits{Instances: []string{"RUNNING", "CRASHED", "RUNNING"}})
	u.service.Push(1, "CRASHED")
	if check := u.Run("doctor", "site", "--json").Exits(0).Says("2 of 3 instances").Check("service:web"); check.Status != report.Warn {
		t.Errorf("got %+v", check)
	}
}

func TestRailwaysRefusalOfAnUploadIsFinal(t *testing.T) {
	u := newRailwayUser(t)
	for _, status := range []int{400, 422} {
		u.service.Inject("Upload", testenv.Answering(status, `{"message": "your trial is over"}`))
		reply := u.Run(u.deployment("one", "SUCCESS", applyNow...)...).Exits(1).Says("your trial is over")
		if reply.Result().Error.Retriable {
			t.Errorf("got %v", reply)
		}
	}
}

func TestRailwayPlanSaysThatTheFolderMaySetTheHealthCheck(t *testing.T) {
	u := newRailwayUser(t)
	u.Run(u.deployment("one", "SUCCESS")...).Exits(0).Says("/healthz, unless the folder's railway.toml")
}
