//go:build unix

package modallane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

var shop = modaltest.Holdings{
	Secrets: map[string][]string{"db": {"URL", "PASSWORD"}},
	Volumes: []string{"models"}, Dicts: []string{"cache"}, Queues: map[string]int{"jobs": 7},
	Apps: map[string]modaltest.App{
		"shop": {Functions: map[string]modaltest.Function{
			"web":     {Backlog: 4, Runners: 2},
			"stuck":   {Backlog: 9},
			"Model.*": {Methods: []string{"predict"}, Backlog: 1, Runners: 1},
		}},
		"old":      {State: pb.AppState_APP_STATE_STOPPED, Functions: map[string]modaltest.Function{"web": {}}},
		"disabled": {State: pb.AppState_APP_STATE_DISABLED, Functions: map[string]modaltest.Function{"web": {}}},
	},
	Tasks: []modaltest.Task{{App: "shop", Age: time.Minute}},
}

// shopRig takes the keys of each check, with semicolons between them.
func shopRig(t *testing.T, checks ...string) *rig {
	var tables []string
	for _, keys := range checks {
		tables = append(tables, "[[check]]\n"+strings.ReplaceAll(keys, "; ", "\n"))
	}
	r := newRig(t, tables...)
	r.service.Hold(shop)
	return r
}

// doctor returns the lane's checks and the declared ones, by id.
func (r *rig) doctor(ctx context.Context, c *conn) map[string]report.Check {
	own, seen := c.Inspect(ctx, declared.Objects(r.target.Checks))
	byID := map[string]report.Check{}
	for _, check := range slices.Concat(c.Checks(), own, declared.JudgeObjects(r.target.Checks, seen)) {
		byID[check.ID] = check
	}
	return byID
}

func (r *rig) wantOutcome(check report.Check, status report.Status, words string) {
	r.t.Helper()
	needsNext := status == report.Fail || status == report.Warn
	if check.Status != status || !strings.Contains(check.Summary, words) || needsNext != (check.Next != nil) {
		r.t.Errorf("got %+v, want %s and %q", check, status, words)
	}
}

func (r *rig) wantOnlyCheck(status report.Status, words string) {
	r.t.Helper()
	r.wantOutcome(r.doctor(r.budget(), r.open())[r.target.Checks[0].ID], status, words)
}

func TestModalsOwnSDKWorksAgainstTheStandIn(t *testing.T) {
	node, sdk := testenv.Need(t, "node", "nodejs"), os.Getenv("JS_SDK_MODAL")
	if sdk == "" {
		testenv.Skip(t, "needs JS_SDK_MODAL, the folder of the npm package modal, at version 0.11.2")
	}
	r := sandboxRig(t)
	r.service.Hold(shop)
	command := exec.CommandContext(r.budget(), node, "testdata/sdk.mjs", sdk+"/dist/index.js")
	command.Env = append(r.service.Environ(), "MODAL_CONFIG_PATH="+r.vars["MODAL_CONFIG_PATH"], "MODAL_LOGLEVEL=ERROR")
	const want = "secret st-db\nno secret NotFoundError\nno key NotFoundError\nvolume vo-models\nqueue 0 7\n" +
		"app ap-main-shop\nfunction 4 2\nmethod fu-shop/Model.*\npiped 0 null\ncards 2\nlisted sdk\nlisted sdk\n"
	if out, err := command.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), want) {
		t.Errorf("%v: %s", err, out)
	}
	r.wantRunning(0)
}

func TestEachSubjectHasItsVerdict(t *testing.T) {
	for _, c := range []struct {
		keys   string
		status report.Status
		words  string
	}{
		{`secret = "db"; keys = ["URL", "PASSWORD"]`, report.Pass, "with URL, PASSWORD"},
		{`secret = "db"; keys = ["URL", "URL_RO"]`, report.Fail, "it lacks URL_RO"},
		{`secret = "stripe"; keys = ["KEY"]`, report.Fail, "no such Secret"},
		{`secret = "stripe"; absent = true`, report.Pass, "no such Secret"},
		{`secret = "db"; absent = true`, report.Fail, "expected it to be absent"},
		{`volume = "models"`, report.Pass, "exists"},
		{`volume = "cache"; level = "warn"`, report.Warn, "no such Volume"},
		{`dict = "cache"`, report.Pass, "exists"},
		{`dict = "models"`, report.Fail, "no such Dict"},
		{`queue = "jobs"; max_length = 7`, report.Pass, "length of 7"},
		{`queue = "jobs"; max_length = 0`, report.Fail, "its length is 7"},
		{`queue = "none"`, report.Fail, "no such Queue"},
		{`app = "shop"`, report.Pass, "deployed, at version 3"},
		{`app = "old"`, report.Fail, "stopped"},
		{`app = "old"; absent = true`, report.Pass, "stopped"},
		{`app = "disabled"`, report.Fail, "disabled"},
		{`app = "disabled"; absent = true`, report.Fail, "disabled"},
		{`function = "shop/web"; max_backlog = 4`, report.Pass, "backlog 4, runners 2"},
		{`function = "shop/web"; max_backlog = 3`, report.Fail, "expected at most 3"},
		{`function = "shop/stuck"`, report.Fail, "backlog of 9 has no runner"},
		{`function = "shop/Model"`, report.Pass, "backlog 1"},
		{`function = "shop/Model.predict"`, report.Pass, "backlog 1"},
		{`function = "shop/Model.train"`, report.Fail, "no such Function"},
		{`function = "shop/Model"; absent = true`, report.Fail, "expected it to be absent"},
		{`function = "none/web"`, report.Fail, "no such App"},
		{`function = "old/web"`, report.Fail, "the App is stopped"},
		{`function = "disabled/web"`, report.Fail, "the App is disabled"},
	} {
		t.Run(c.keys, func(t *testing.T) { shopRig(t, c.keys).wantOnlyCheck(c.status, c.words) })
	}
}

func TestAMissingKeyIsSeenUnderEachReadingOfModal(t *testing.T) {
	for name, habits := range map[string]modaltest.Habits{
		"as not found":      {OmitsFigures: true},
		"as a bad argument": {OmitsFigures: true, MissingKeyCode: codes.InvalidArgument},
		"only by the names": {IgnoresKeys: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := shopRig(t, `secret = "db"; keys = ["URL", "TOKEN"]`)
			r.service.Adopt(habits)
			r.wantOnlyCheck(report.Fail, "it lacks TOKEN")
		})
	}
}

func TestACrashLoopIsToldFromOrdinaryErrors(t *testing.T) {
	type events = []modaltest.Event
	earlier := modaltest.Event{Age: 30 * time.Minute, Started: 6, Errored: 6}
	for _, c := range []struct {
		name      string
		history   events
		runners   uint32
		deployAge time.Duration
		want      report.Status
	}{
		{"crashing now", events{{Started: 5, Errored: 4}}, 1, 0, report.Fail},
		{"crashing before Modal counts a start", events{{Errored: 4}}, 0, 0, report.Fail},
		{"crashing after a good spell", events{{Age: 30 * time.Minute, Succeeded: 900}, {Started: 3, Errored: 3}}, 0, 0, report.Fail},
		{"backing off", events{earlier}, 0, 0, report.Fail},
		{"mended by a deploy", events{earlier}, 0, 10 * time.Minute, report.Pass},
		{"recovered, and idle", events{earlier, {Age: 20 * time.Minute, Started: 1}}, 1, 0, report.Pass},
		{"busy, with a few losses", events{{Started: 4, Errored: 3, Succeeded: 50}}, 1, 0, report.Pass},
		{"one bad machine", events{{Started: 2, Errored: 1}}, 1, 0, report.Pass},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := shopRig(t, `function = "shop/web"`)
			functions := map[string]modaltest.Function{"web": {History: c.history, Runners: c.runners}}
			r.service.Hold(modaltest.Holdings{Apps: map[string]modaltest.App{"shop": {Age: c.deployAge, Functions: functions}}})
			r.wantOnlyCheck(c.want, map[report.Status]string{report.Fail: "failing to start"}[c.want])
		})
	}
}

// badReplies are the ways in which any call may go wrong.
var badReplies = map[string]modaltest.Fault{
	"empty": {Empty: true}, "slow": {Stall: true}, "failing": {Code: codes.Internal},
	"throttled": {Throttle: true}, "forbidden": {Code: codes.PermissionDenied}, "withdrawn": {Code: codes.Unimplemented},
}

// briefly gives a look-up a second or two.
func (r *rig) briefly() context.Context {
	ctx, cancel := lane.WithBudget(r.t.Context(), 2*time.Second)
	r.t.Cleanup(cancel)
	return ctx
}

func TestNoBadReplyPassesACheckOrMakesAnObjectAbsent(t *testing.T) {
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for _, c := range []struct {
		method, keys string
		emptyIsZero  bool // protobuf can't tell an empty reply from a count of zero
	}{
		{"SecretGetOrCreate", `secret = "db"; keys = ["URL"]`, false},
		{"SecretGetOrCreate", `secret = "none"; absent = true`, false},
		{"VolumeGetOrCreate", `volume = "none"; absent = true`, false},
		{"DictGetOrCreate", `dict = "none"; absent = true`, false},
		{"QueueGetOrCreate", `queue = "none"; absent = true`, false},
		{"QueueLen", `queue = "jobs"; max_length = 9`, true},
		{"AppGetOrCreate", `app = "none"; absent = true`, false},
		{"AppGetInfo", `app = "shop"`, false},
		{"FunctionGet", `function = "shop/none"; absent = true`, false},
		{"FunctionGet", `function = "shop/Model.predict"`, false},
		{"FunctionGetCurrentStats", `function = "shop/web"`, true},
		{"FunctionGetTimeRangeStats", `function = "shop/Model"`, false},
	} {
		for name, injected := range badReplies {
			if injected.Empty && c.emptyIsZero {
				continue
			}
			run(c.method+"/"+name, func(t *testing.T) {
				r := shopRig(t, c.keys)
				opened := r.open()
				r.service.Inject(c.method, injected)
				r.wantOutcome(r.doctor(r.briefly(), opened)[r.target.Checks[0].ID], report.Fail, "could not look")
			})
		}
	}
}

func TestNothingIsAbsentUnlessTheTokenIsKnownToSeeTheEnvironment(t *testing.T) {
	r := shopRig(t, `secret = "db"; absent = true`)
	r.service.SetAccount(modaltest.Account{Hidden: []string{"main"}})
	_, err := r.tryOpen(r.budget())
	r.wantFault(err, report.ConfigInvalid, "can't see the workspace's default environment", "environment=dev")
	r.service.Inject("EnvironmentList", modaltest.Fault{Code: codes.Unimplemented})
	r.wantOnlyCheck(report.Fail, "could not look")
}

func TestADoctorMakesOnlyCallsThatReadNames(t *testing.T) {
	r := shopRig(t, `secret = "db"; keys = ["URL"]`, `volume = "models"`, `dict = "cache"`, `queue = "jobs"`,
		`app = "none"`, `function = "shop/web"`, `function = "shop/Model.predict"`)
	c := r.open()
	r.doctor(r.budget(), c)
	c.ListObjects(r.budget())
	if found, err := c.Leftovers(r.budget()); err != nil || len(found) > 0 {
		t.Errorf("got %v, %v", found, err)
	}
	r.closeClean(c)
	harmless := strings.Fields(`AuthTokenGet TokenInfoGet EnvironmentGetOrCreate EnvironmentList WorkspaceBillingRates
		AppGetOrCreate AppGetInfo AppList SecretGetOrCreate SecretList VolumeGetOrCreate VolumeList DictGetOrCreate DictList
		QueueGetOrCreate QueueLen QueueList FunctionGet FunctionGetCurrentStats FunctionGetTimeRangeStats
		TaskList TaskGetInfo SandboxListV2`)
	for _, call := range r.service.Calls() {
		creation, mayCreate := call.Request.(interface{ GetObjectCreationType() pb.ObjectCreationType })
		if !slices.Contains(harmless, call.Method) || !call.HasDeadline || (mayCreate && creation.GetObjectCreationType() != 0) {
			t.Errorf("it called %+v", call)
		}
	}
}

func TestLookUpsRunSideBySide(t *testing.T) {
	const count = 50
	r := shopRig(t)
	var arrived atomic.Int32
	all := make(chan struct{})
	r.service.Inject("VolumeGetOrCreate", modaltest.Fault{Hook: func() {
		if arrived.Add(1) == count {
			close(all)
		}
		select {
		case <-all:
		case <-t.Context().Done():
		}
	}})
	wanted := slices.Repeat([]objects.Object{{Kind: objects.Volume, Name: "models"}}, count)
	if seen := r.open().LookUpObjects(t.Context(), wanted); seen[0].Presence != objects.Present {
		t.Errorf("%d calls were in flight together, and the first gave %+v", arrived.Load(), seen[0])
	}
}

func TestLookUpsKeepToTheRateLimit(t *testing.T) {
	r := shopRig(t)
	r.pace = rate.NewLimiter(rate.Every(time.Hour), 3)
	r.open().LookUpObjects(r.budget(), slices.Repeat([]objects.Object{{Kind: objects.Volume, Name: "models"}}, 10))
	if calls := len(r.service.Calls("VolumeGetOrCreate")); calls != 3 {
		t.Errorf("it made %d calls", calls)
	}
}

func TestListsAreReadToTheirLastPage(t *testing.T) {
	held := modaltest.Holdings{Secrets: map[string][]string{}, Queues: map[string]int{}}
	for i := range 2 * pageSize {
		name := fmt.Sprint("n", i)
		held.Secrets[name], held.Queues[name] = nil, 0
		held.Volumes, held.Dicts = append(held.Volumes, name), append(held.Dicts, name)
	}
	r := newRig(t)
	r.service.Hold(held)
	for _, listing := range r.open().ListObjects(r.budget())[:4] {
		if len(listing.Objects) != 2*pageSize {
			t.Errorf("%d of the kind %s: %s", len(listing.Objects), listing.Kind, listing.Problem)
		}
	}
}

func TestAListThatFailsIsNamedAndTheOthersStand(t *testing.T) {
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for place, method := range []string{"SecretList", "VolumeList", "DictList", "QueueList", "AppList"} {
		for name, injected := range badReplies {
			run(method+"/"+name, func(t *testing.T) {
				r := shopRig(t)
				c := r.open()
				r.service.Inject(method, injected)
				listings := c.ListObjects(r.briefly())
				if got := listings[place]; len(got.Objects) > 0 || (got.Problem == "") != injected.Empty {
					t.Errorf("got %+v", got)
				}
				if other := listings[(place+1)%4]; len(other.Objects) != 1 {
					t.Errorf("got %+v", other)
				}
			})
		}
	}
}

func TestAnotherEnvironmentIsProposedOnlyForASlip(t *testing.T) {
	for name, next := range map[string]string{"dve": "set cloud environment=dev", "prod": "modal environment list"} {
		r := newRig(t, "environment = '"+name+"'")
		_, err := r.tryOpen(r.budget())
		r.wantFault(err, report.ConfigInvalid, next)
	}
}
