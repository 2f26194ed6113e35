//go:build linux

package deploy

import (
	"fmt"
	"os"
	"slices"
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

func TestRailwayNeverGetsWhatRailwayignoreBars(t *testing.T) {
	u := newRailwayUser(t)
	folder := testenv.Plant(t, map[string]string{
		".railwayignore": "private/\n", "main.js": "1", "private/customers.csv": "a", "web/node_modules/left/index.js": "2",
		".gitignore": "*.sql\n", "dump.sql": "b",
	})
	// No release may hold such a link, but this one is not sent.
	u.must(os.Symlink("/usr/bin/node", folder+"/web/node_modules/node"))
	args := []string{"deploy", "shop", "site", "--json", "--from", folder, "--apply", "--doctor"}
	first := u.ends(args, 0, report.OutcomeDeployed)
	if got := u.service.Uploaded(); !slices.Equal(got, []string{"./.gitignore", "./.railwayignore", "./main.js", "./web"}) ||
		!slices.Equal(first.Plan.LeftOut, []string{"dump.sql", "private", "web/node_modules"}) {
		t.Errorf("it got %q, by the plan %+v", got, first.Plan)
	}
	u.must(os.WriteFile(folder+"/private/customers.csv", []byte("b"), 0o644))
	u.ends(args, 0, report.OutcomeUnchanged)
}

func TestRailwayGoesBackPastAnyNumberOfIdlePushes(t *testing.T) {
	for _, status := range []string{"SKIPPED", "FAILED"} {
		t.Run(status, func(t *testing.T) {
			u := newRailwayUser(t)
			u.ends(u.deployment("one", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
			u.service.Push(150, status)
			u.ends(u.deployment("two", "CRASHED", applyNow...), 1, report.OutcomeRolledBack)
			u.ends(u.deployment("one", "SUCCESS"), 0, report.OutcomeUnchanged)
		})
	}
}

func TestRailwaySkippedUploadLeavesTheOldOneServing(t *testing.T) {
	u := newRailwayUser(t)
	first := u.ends(u.deployment("one", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
	reply := u.Run(u.deployment("two", "SKIPPED", applyNow...)...).Says("No changes to watched files", "still serves")
	if reply.Fails(1, report.DeployNotStarted); reply.Result().Deploy.Live != first.Release {
		t.Errorf("got %v", reply)
	}
}

func TestRailwayRollbackNeverGoesToAReleaseThatCrashed(t *testing.T) {
	for _, offersCrashed := range []bool{false, true} {
		t.Run(fmt.Sprint("it is offered: ", offersCrashed), func(t *testing.T) {
			u := newRailwayUser(t)
			u.service.Adopt(railwaytest.Habits{OffersCrashed: offersCrashed})
			u.ends(u.deployment("one", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
			u.ends(u.deployment("two", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
			u.ends(u.deployment("three", "CRASHED", applyNow...), 1, report.OutcomeRolledBack)
			u.ends([]string{"rollback", "shop", "site", "--json", "--apply"}, 0, report.OutcomeDeployed)
			u.ends(u.deployment("one", "SUCCESS"), 0, report.OutcomeUnchanged)
		})
	}
}
