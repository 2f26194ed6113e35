//go:build unix

package modallane

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

func TestTheAccountsStanding(t *testing.T) {
	for _, c := range []struct {
		name    string
		account modaltest.Account
		status  report.Status
		words   string
	}{
		{"good", modaltest.Account{Spent: 12, SpendLimit: 30}, report.Pass, "$12.00 of $30.00 used in this cycle; the token is a contributor; 0 of 10 GPUs"},
		{"near its limit", modaltest.Account{Spent: 28, SpendLimit: 30}, report.Warn, "spend limit is near"},
		{"at its limit", modaltest.Account{Spent: 30, SpendLimit: 30, OnlyReads: true}, report.Fail, "spend limit is reached"},
		{"a viewer", modaltest.Account{OnlyReads: true}, report.Warn, "may only read"},
		{"expiring", modaltest.Account{Expires: time.Now().Add(72 * time.Hour)}, report.Warn, "expires in"},
		{"expiring next year", modaltest.Account{Expires: time.Now().AddDate(1, 0, 0)}, report.Pass, "expires at"},
		{"every GPU in use", modaltest.Account{GPUsInUse: 4, GPUCap: 4}, report.Warn, "4 of 4 GPUs in use"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.service.SetAccount(c.account)
			r.wantOutcome(r.doctor(r.budget(), r.open())["account"], c.status, c.words)
		})
	}
}

func TestFiguresThatModalLeavesOutAreNamed(t *testing.T) {
	r := newRig(t)
	r.service.Adopt(modaltest.Habits{OmitsFigures: true})
	r.wantOutcome(r.doctor(r.budget(), r.open())["account"], report.Pass, "does not report the spend, or the role, or a cap on GPUs")
}

func TestModalsWarningIsPassedOnOnce(t *testing.T) {
	r := newRig(t)
	r.service.SetAccount(modaltest.Account{Warning: "Your credits end in 3 days: 100% used"})
	if got := r.doctor(r.budget(), r.open())["notices"]; got.Status != report.Warn || got.Summary != "Modal warns: Your credits end in 3 days: 100% used" {
		t.Errorf("got %+v", got)
	}
}

func TestEachStandingThatStopsASandboxHasItsOwnFinalCause(t *testing.T) {
	for _, c := range []struct {
		account modaltest.Account
		code    report.Code
		words   string
	}{
		{modaltest.Account{Spent: 30, SpendLimit: 30}, report.SpendLimitReached, "spend limit"},
		{modaltest.Account{NoCard: true}, report.PaymentRequired, "no card on file"},
		{modaltest.Account{Expires: time.Now().Add(-time.Hour)}, report.TokenExpired, "has expired"},
		{modaltest.Account{OnlyReads: true}, report.RoleReadOnly, "may only read"},
		{modaltest.Account{Hidden: []string{"dev"}}, report.ConfigInvalid, `no environment "dev"`},
		{modaltest.Account{Hidden: []string{"dev", "main"}}, report.ConfigInvalid, "none at all"},
	} {
		t.Run(c.words, func(t *testing.T) {
			r := newRig(t, `gpu = "T4"`, `environment = "dev"`)
			r.service.SetAccount(c.account)
			opened, err := r.story(r.budget())
			r.wantFault(err, c.code, c.words)
			if failure := fault.From(err); failure.Retriable || !failure.NeedsHuman {
				t.Errorf("got %+v", failure)
			}
			if opened != nil {
				r.closeClean(opened)
			}
		})
	}
}

func TestAMissingEnvironmentIsNamedUnderEitherCode(t *testing.T) {
	for _, code := range []codes.Code{codes.NotFound, codes.InvalidArgument} {
		r := newRig(t, `environment = "dev"`)
		for _, method := range []string{"AppGetOrCreate", "EnvironmentGetOrCreate"} {
			r.service.Inject(method, modaltest.Fault{Code: code, Message: "No such environment 'dev'"})
		}
		_, err := r.tryOpen(r.budget())
		r.wantFault(err, report.ConfigInvalid, `no environment "dev"`)
	}
}

func TestRunningNamesWhatIsBilled(t *testing.T) {
	forgotten := modaltest.Task{App: "shop", SandboxID: "sb-1", GPU: "H100", Age: 3 * time.Hour}
	training := modaltest.Task{App: "shop", GPU: "A100", Age: 5 * time.Hour}
	for _, c := range []struct {
		name   string
		tasks  []modaltest.Task
		status report.Status
		words  string
	}{
		{"nothing", nil, report.Pass, "no container is being billed"},
		{"a Function's GPU", []modaltest.Task{{App: "shop", Age: 9 * time.Hour}, training}, report.Pass, "2 billed now: a container of shop on A100 (5"},
		{"a young sandbox", []modaltest.Task{{App: "shop", SandboxID: "sb-1", GPU: "T4", Age: time.Minute}}, report.Pass, "1 billed now: sandbox sb-1 of shop on T4"},
		{"a forgotten one", []modaltest.Task{training, forgotten}, report.Warn, "forgotten: sandbox sb-1 of shop on H100 (3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.service.Hold(modaltest.Holdings{Apps: shop.Apps, Tasks: c.tasks})
			r.wantOutcome(r.doctor(r.budget(), r.open())["running"], c.status, c.words)
		})
	}
}

func TestRunningNeverPassesOnAListThatFailed(t *testing.T) {
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for _, method := range []string{"TaskList", "TaskGetInfo", "AppList", "SandboxListV2"} {
		for name, injected := range badReplies {
			run(method+"/"+name, func(t *testing.T) {
				r := shopRig(t)
				c := r.open()
				r.service.Inject(method, injected)
				want := report.Warn
				if injected.Empty || method == "TaskGetInfo" {
					want = report.Pass
				} else if name == "forbidden" || name == "withdrawn" {
					want = report.Skip
				}
				r.wantOutcome(r.doctor(r.briefly(), c)["running"], want, "")
			})
		}
	}
}

func TestTheAccountNeverPassesOnAListThatFailed(t *testing.T) {
	for code, want := range map[codes.Code]report.Status{codes.Internal: report.Warn, codes.Unimplemented: report.Skip} {
		r := newRig(t)
		r.service.Inject("EnvironmentList", modaltest.Fault{Code: code})
		r.wantOutcome(r.doctor(r.budget(), r.open())["account"], want, "the spend limit")
	}
}

func TestAnEmptyReplyAboutTheAccountIsNoFigure(t *testing.T) {
	r := newRig(t)
	for _, method := range []string{"TokenInfoGet", "EnvironmentGetOrCreate", "WorkspaceBillingRates"} {
		r.service.Inject(method, modaltest.Fault{Empty: true})
	}
	r.wantOutcome(r.doctor(r.budget(), r.open())["account"], report.Pass, "workspace (not reported), environment main")
	r.service.Inject("EnvironmentList", modaltest.Fault{Empty: true})
	r.wantOutcome(r.doctor(r.budget(), r.open())["account"], report.Skip, "does not report the spend limit")
}
