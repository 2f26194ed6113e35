//go:build linux

package deploy

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/railwaytest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

type railwayUser struct {
	*clitest.User
	t       *testing.T
	service *railwaytest.Server
}

func newRailwayUser(t *testing.T) railwayUser {
	t.Parallel()
	u := railwayUser{clitest.New(t), t, railwaytest.Start(t)}
	u.Env = append(u.Env, u.service.Environ()...)
	u.Run("add", "site", "--backend", "railway", "--tag", "prod", "--set", "environment="+railwaytest.Environment, "--set", "service=web").Exits(0)
	u.Write("apps/shop.toml", "version = 1\n")
	u.Write("policy.toml", "version = 1\n[deploy]\npreapproved = ['shop:prod']\n")
	return u
}

// deployment gives the arguments that deploy a release, which ends with a status.
func (u railwayUser) deployment(name, status string, flags ...string) []string {
	folder := testenv.Plant(u.t, map[string]string{"status": status, "name": name, ".env": "A=b"})
	return append([]string{"deploy", "shop", "site", "--json", "--from", folder}, flags...)
}

func (u railwayUser) ends(args []string, status int, outcome report.DeployOutcome) *report.Deploy {
	u.t.Helper()
	reply := u.Run(args...).Exits(status).Omits("river", u.service.ProjectToken)
	if reply.Result().Deploy.Outcome != outcome {
		u.t.Fatalf("want %s: %v", outcome, reply)
	}
	return reply.Result().Deploy
}

var applyNow = []string{"--apply", "--doctor"}

func TestRailwayDeploysAndGoesBack(t *testing.T) {
	u := newRailwayUser(t)
	u.ends(u.deployment("one", "SUCCESS"), 0, report.OutcomePlanned)
	u.ends(u.deployment("one", "SUCCESS", "--apply"), 3, report.OutcomeRefused)
	first := u.ends(u.deployment("one", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
	u.ends(u.deployment("one", "SUCCESS", applyNow...), 0, report.OutcomeUnchanged)
	if got := u.service.Uploaded(); !slices.Equal(got, []string{"./name", "./status"}) || u.service.Requests("Upload") != 1 {
		t.Errorf("%d uploads, the last of %q", u.service.Requests("Upload"), got)
	}

	failed := u.ends(u.deployment("two", "FAILED", applyNow...), 1, report.OutcomeRolledBack)
	if failed.Live != first.Release || !slices.Contains(failed.Log, "error: no such module") || u.service.Requests("Rollback") > 0 {
		t.Errorf("%+v", failed)
	}
	u.Run("doctor", "site").Exits(0).Says("1 of 1 instances running, but the latest", "FAILED")

	second := u.ends(u.deployment("two", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
	u.Run("releases", "shop", "site").Exits(0).Says(second.Release, first.Release+", which a rollback goes to")
	u.Run("rollback", "shop", "site").Exits(0).Says("restores the old variables")
	u.ends([]string{"rollback", "shop", "site", "--json", "--apply"}, 0, report.OutcomeDeployed)
	u.ends(u.deployment("one", "SUCCESS"), 0, report.OutcomeUnchanged)

	u.ends(u.deployment("three", "CRASHED", applyNow...), 1, report.OutcomeRolledBack)
	u.ends(u.deployment("one", "SUCCESS"), 0, report.OutcomeUnchanged)

	u.must(os.Remove(filepath.Join(u.Home, "policy.toml")))
	u.Run(u.deployment("four", "SUCCESS", applyNow...)...).Fails(3, report.ApprovalRequired)
}

func (u railwayUser) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func TestRailwayIsNeverSentAMutationTwice(t *testing.T) {
	u := newRailwayUser(t)
	u.service.Inject("Upload", testenv.LosingTheReply)
	u.service.Inject("Rollback", testenv.LosingTheReply)
	u.ends(u.deployment("one", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
	second := u.ends(u.deployment("two", "SUCCESS", applyNow...), 0, report.OutcomeDeployed)
	u.ends([]string{"rollback", "shop", "site", "--json", "--apply"}, 0, report.OutcomeDeployed)
	u.service.Inject("Upload", testenv.Answering(502, "<html>"))
	u.ends(u.deployment("three", "SUCCESS", "--apply", "--timeout", "3s"), 1, report.OutcomeUnknown)
	u.service.Inject("Upload", testenv.Answering(429, "{}", "Retry-After", "0"))
	u.ends(u.deployment("three", "SUCCESS", "--apply"), 1, report.OutcomeNotStarted)
	// Someone else deploys while our rollback is lost.
	u.service.Inject("Rollback", func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		u.service.DeployFromElsewhere()
		w.WriteHeader(http.StatusBadGateway)
	})
	u.ends([]string{"rollback", "shop", "site", "--to", second.Release, "--json", "--apply", "--timeout", "3s"}, 1, report.OutcomeUnknown)
	if got := u.service.Requests("Upload", "Rollback"); got != 6 {
		t.Errorf("%d mutations for 6 commands", got)
	}
}

func TestRailwayOutcomeIsUnknownUntilItIsSeen(t *testing.T) {
	u := newRailwayUser(t)
	u.ends(u.deployment("one", "LEVITATING", applyNow...), 1, report.OutcomeUnknown)
	u.Run("doctor", "site").Exits(1).Says("LEVITATING")

	killed := u.Start(u.deployment("two", "DEPLOYING", applyNow...)...)
	testenv.Eventually(t, "it is uploaded", func() bool { return u.service.Requests("Upload") == 2 })
	killed.Process.Kill()
	killed.Wait()
	u.Run("releases", "shop", "site").Exits(0).Says("under way")
	u.Run(u.deployment("three", "SUCCESS", applyNow...)...).Fails(3, report.DeployLocked)
	u.Run("cleanup", "site").Exits(0)
}

func TestRailwayDoctor(t *testing.T) {
	u := newRailwayUser(t)
	u.Run("doctor", "site").Exits(1).Says("never been deployed", "service:db", "DATABASE_URL", "only this environment")
	if got := u.service.Requests(); got > 5 {
		t.Errorf("%d requests", got)
	}
	u.service.Publish("shop.test")
	u.Run("doctor", "site").Exits(1).Says("shop.test, tcp://proxy.test:5432", "manifest.inbound=public", "ISSUE_FAILED")
	u.Run(u.deployment("one", "SUCCESS", applyNow...)...).Exits(1)
	u.Run("smoke", "site").Exits(3).Says("can't turn the network off")
	u.Run("run", "site", "--", "true").Exits(126).Says("can't turn the network off")

	u.service.Inject("VariableNames", testenv.Answering(200, railwaytest.Refusal))
	u.Run("doctor", "site").Says("may not list their names")
	u.service.Inject("Environment", testenv.Answering(200, railwaytest.Refusal))
	u.Run("doctor", "site", "--json").Says("lacks that right").Fails(1, report.AuthRejected)
	for words, outage := range testenv.Outages() {
		u.service.Inject("Environment", outage)
		u.Run("doctor", "site", "--json", "--timeout", "3s").Says(words).Fails(1, report.BackendUnavailable)
	}
	u.service.Inject("Environment", nil)
	u.Env = append(u.Env, "RAILWAY_TOKEN=revoked")
	u.Run("doctor", "site", "--json").Says("wrong or revoked").Fails(1, report.AuthRejected)
	u.Env = append(u.Env, "RAILWAY_TOKEN=")
	u.Run("doctor", "site", "--json").Fails(1, report.CredentialsMissing)
	u.Env = append(u.Env, "RAILWAY_API_TOKEN="+u.service.WorkspaceToken)
	u.Run("doctor", "site").Says("reaches every project")
	if u.service.Requests("Upload", "Rollback") > 0 {
		t.Error("something was changed")
	}
}

func TestRailwayProposesOnlyTheServiceAndEnvironmentThatWereMeant(t *testing.T) {
	u := newRailwayUser(t)
	u.Run("set", "site", "service=webs").Exits(0)
	u.Run("doctor", "site").Exits(2).Says("set site service=web")
	for _, unclear := range []string{"frontend", "wbe"} {
		u.Run("set", "site", "service="+unclear).Exits(0)
		u.Run("doctor", "site").Exits(2).Says("it has db, web").Omits("service=")
	}
	u.Run("set", "site", "environment=production").Exits(0)
	u.Run("doctor", "site").Exits(2).Says("set site environment=" + railwaytest.Environment)
	u.Run("set", "site", "environment=staging").Exits(0)
	u.Run("doctor", "site", "--json").Omits("environment=").Fails(1, report.AuthRejected)
}
